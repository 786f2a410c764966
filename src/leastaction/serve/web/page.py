"""The live page as one document, with a policy that lets it run nothing but its own script."""

import base64
import hashlib
from importlib.resources import files


def whole_page() -> tuple[bytes, dict[str, str]]:
    """With its headers."""
    folder = files(__package__)
    page, style, *scripts = (
        folder.joinpath(name).read_text("utf-8")
        for name in ("page.html", "page.css", "chart.js", "page.js")
    )
    script = "\n".join(scripts)
    page = page.replace("<style>", f"<style>{style}").replace("<script>", f"<script>{script}")
    policy = (
        f"default-src 'none'; style-src {_hashed(style)}; script-src {_hashed(script)}; "
        "connect-src 'self'; img-src data:; form-action 'none'; base-uri 'none'; "
        "frame-ancestors 'none'"
    )
    return page.encode(), {"Content-Security-Policy": policy}


def _hashed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
