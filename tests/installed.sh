#!/usr/bin/env bash
# Installs a built wheel, and then the git URL, into a new environment outside the checkout, and
# smoke-tests each. The environment has the onnx and torch extras, so their tests run in it too.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
cd "$temporary_directory"
export GCART_CACHE_DIR=$temporary_directory/cache
unset PYTHONPATH

"${PYTHON:-python3}" -m venv env
export PATH=$temporary_directory/env/bin:$PATH
pip() { command pip --quiet --disable-pip-version-check "$@"; }

run_smoke_test() {
    gcart train --config demo --out "$1" --data.train_limit 128 --data.test_limit 60
    gcart eval --run "$1" --suite clean
    gcart predict --run gcart_plus dark.png
    gcart enhance dark.png "$1.png"
    python -c "from PIL import Image; assert Image.open('$1.png').getpixel((0, 0))[0] > 60"
}

pip wheel --no-deps --wheel-dir dist "$checkout"
pip install --no-compile "$(echo dist/*.whl)[onnx,torch]" beartype pillow-heif pytest
python -c "from PIL import Image; Image.radial_gradient('L').point(lambda v: v // 10).convert('RGB').save('dark.png')"
run_smoke_test from-wheel
cp -r "$checkout/tests" .
python -c "import jax2onnx, onnx, onnxruntime, timm, torch, transformers"  # Without these, no test would be collected.
cp -r "$checkout/examples" .
python -m pytest -q tests/integration/extras

pip uninstall --yes gcart-jax
pip install --no-deps "git+file://$checkout"
run_smoke_test from-git
