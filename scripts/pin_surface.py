"""Add new public names to tests/frozen/surface.json: `python -m scripts.pin_surface`. It never removes one."""

import json

from tests.support import FROZEN
from tests.test_surface import surface

path = FROZEN / "surface.json"
pinned = json.loads(path.read_text())
merged = {kind: sorted({*entries, *pinned[kind]}) for kind, entries in surface().items()}
path.write_text(json.dumps(merged, indent=1) + "\n")
