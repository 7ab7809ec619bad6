"""Read a built-in run's checkpoint with Orbax alone. gcart_jax is located, but not imported."""

import importlib.util
from pathlib import Path

import jax
import orbax.checkpoint as ocp

package = Path(importlib.util.find_spec("gcart_jax").origin).parent
run = package / "weights" / "gcart"  # Or the absolute path of any run directory.
step = max(int(path.name) for path in run.glob("checkpoints/[0-9]*") if path.name.isdecimal())

with ocp.StandardCheckpointer() as checkpointer:
    variables = checkpointer.restore(run / "checkpoints" / str(step) / "variables")

for path, array in jax.tree.leaves_with_path(variables):
    print(jax.tree_util.keystr(path, simple=True, separator="/"), array.dtype, array.shape)
