"""A real nginx on loopback, with the manual's own recipe."""

import re
import shutil
from contextlib import contextmanager

from tests.browser.driver import running
from tests.support import ROOT

NGINX = shutil.which("nginx")
RECIPE = re.search(r"(?s)```nginx\n(.*?)```", (ROOT / "docs" / "hosting.md").read_text())[1]


@contextmanager
def nginx(folder, port, upstream_port, recipe=RECIPE):
    temporary = [f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
    server = f"server {{ listen 127.0.0.1:{port}; {recipe.replace(':8501', f':{upstream_port}')} }}"
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr; events {{}}\n"
        f"http {{ access_log off; {' '.join(temporary)} {server} }}"
    )
    with running([NGINX, "-c", folder / "nginx.conf"], f"http://127.0.0.1:{port}/_stcore/health", folder / "nginx.log"):
        yield
