"""The live page as one document, with a policy that lets it run nothing but its own script.

A browser sends no token for a script's file, so the files are joined, and share one scope.
"""

import base64
import hashlib
from importlib.resources import files

_STYLES = "uplot/uPlot.min.css", "page.css"
_SCRIPTS = "parts", "times", "chart", "present", "outlook", "fleet", "results", "form", "page"


def whole_page() -> tuple[bytes, dict[str, str]]:
    """With its headers."""
    style = _joined(*_STYLES)
    library = f"/*\n{_joined('uplot/LICENSE')}*/\n{_joined('uplot/uPlot.iife.min.js')}"
    script = "\n".join(['"use strict";', library, *(_joined(f"{x}.js") for x in _SCRIPTS)])
    page = _joined("page.html").replace("<style>", f"<style>{style}")
    policy = (
        f"default-src 'none'; style-src {_hashed(style)}; script-src {_hashed(script)}; "
        "connect-src 'self'; img-src data:; form-action 'none'; base-uri 'none'; "
        "frame-ancestors 'none'"
    )
    page = page.replace("<script>", f"<script>{script}")
    return page.encode(), {"Content-Security-Policy": policy}


def _joined(*names: str) -> str:
    return "\n".join((files(__package__) / "static" / x).read_text("utf-8") for x in names)


def _hashed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
