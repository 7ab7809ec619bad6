"""The ONNX control flow that crops black bars before a front-end, and restores them after it."""

import onnx

from gcart_jax.enhancement.black_bars import SAMPLES_PER_LINE
from gcart_jax.export.onnx_graphs import inline_graph, replace_graph, walk_graphs

# The samples are gathered here because the converter would transpose the whole image to do so.
# Without bars the loop runs once, on the whole batch. With any, it runs once for each image.
_TEMPLATE = """
crop_bars (images) => (enhanced) {
    zero = Constant <value_ints = [0]> ()
    one = Constant <value_ints = [1]> ()
    two = Constant <value_ints = [2]> ()
    shape = Shape (images)
    batch_size, height, width, channel_count = Split <num_outputs = 4> (shape)

    steps = Constant <value_ints = STEPS> ()
    last_step = ReduceMax (steps)
    last_row = Sub (height, one)
    scaled_rows = Mul (steps, last_row)
    row_indices = Div (scaled_rows, last_step)
    last_column = Sub (width, one)
    scaled_columns = Mul (steps, last_column)
    column_indices = Div (scaled_columns, last_step)
    row_samples = Gather <axis = 2> (images, column_indices)
    column_samples = Gather <axis = 1> (images, row_indices)
    boxes = FindBoxes (row_samples, column_samples)

    edges = Cast <to = 7> (boxes)
    offsets = Slice (edges, zero, two, one)
    max_offset = ReduceMax <keepdims = 0> (offsets)
    has_bars = Greater (max_offset, zero)
    chunk_size = Where (has_bars, one, batch_size)
    chunk_count = Div (batch_size, chunk_size)
    trip_count = Squeeze (chunk_count)
    chunks = Loop (trip_count, "") <body = body (int64 index, bool condition) => (
        bool next_condition, chunk_output
    ) {
        next_condition = Identity (condition)
        start = Mul (index, chunk_size)
        end = Add (start, chunk_size)
        box = Gather (edges, index)
        top, left, bottom, right = Split <num_outputs = 4> (box)
        picture_start = Concat <axis = 0> (start, top, left)
        picture_end = Concat <axis = 0> (end, bottom, right)
        picture = Slice (images, picture_start, picture_end)
        enhanced_picture = Frontend (picture)
        left_start = Concat <axis = 0> (start, top, zero)
        left_end = Concat <axis = 0> (end, bottom, left)
        left_bar = Slice (images, left_start, left_end)
        right_start = Concat <axis = 0> (start, top, right)
        right_end = Concat <axis = 0> (end, bottom, width)
        right_bar = Slice (images, right_start, right_end)
        enhanced_rows = Concat <axis = 2> (left_bar, enhanced_picture, right_bar)
        top_start = Concat <axis = 0> (start, zero)
        top_end = Concat <axis = 0> (end, top)
        top_bar = Slice (images, top_start, top_end)
        bottom_start = Concat <axis = 0> (start, bottom)
        bottom_end = Concat <axis = 0> (end, height)
        bottom_bar = Slice (images, bottom_start, bottom_end)
        chunk_output = Concat <axis = 1> (top_bar, enhanced_rows, bottom_bar)
    }>
    enhanced = Reshape (chunks, shape)
}
""".replace("STEPS", str(list(range(SAMPLES_PER_LINE))))


def crop_to_pictures(frontend: onnx.ModelProto, box_finder: onnx.ModelProto) -> onnx.ModelProto:
    """Return a model that runs `frontend` on each image's picture, and copies its black bars.

    Args:
        frontend: A model from `images` to `enhanced`, of any batch size, height and width.
        box_finder: `black_bars.find_picture_boxes` as a model.
    """
    graph, body = walk_graphs(onnx.parser.parse_graph(_TEMPLATE))
    body.output[1].type.tensor_type.elem_type = frontend.graph.output[0].type.tensor_type.elem_type
    inline_graph(body, "Frontend", frontend.graph)
    inline_graph(graph, "FindBoxes", box_finder.graph)
    return replace_graph(frontend, graph)
