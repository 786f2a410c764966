"""The manual as a site: `make docs`.

The pages are plain Markdown, so that they read well in the repository too. What only Sphinx
understands is added here as a page is read: the sidebar, and the two generated references.
"""

import re
import runpy
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.util import logging

import leastaction

DOCS = Path(__file__).parent
REFERENCES = runpy.run_path(str(DOCS / "references.py"))
HIDDEN_COLON = "\ue000"

project, release = "leastaction", leastaction.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_enable_extensions = ["deflist", "dollarmath"]
myst_heading_anchors = 4
smartquotes_action = "q"  # two hyphens begin an option, and are no dash

default_role = "code"  # docstrings put code between single backticks
autodoc_member_order = "bysource"
autodoc_typehints = "none"
add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "leastaction"
html_math_renderer = "mathml"
html_static_path, html_css_files = ["site.css"], ["site.css"]
html_show_copyright = html_copy_source = False


def sidebar(index):
    """A group for each section of the index, with the pages that the section links to."""
    for section in index.split("\n## ")[1:]:
        pages = "\n".join(re.findall(r"\]\(([\w-]+)\.md\)", section))
        yield f"```{{toctree}}\n:hidden:\n:caption: {section.splitlines()[0]}\n\n{pages}\n```"


ADDITIONS = {
    "index": sidebar,
    "reference-python": REFERENCES["python_reference"],
    "reference-command": REFERENCES["command_reference"],
}


def complete(app, page, source):
    text = source[0]
    if page in ADDITIONS:
        text = "\n\n".join([text, *ADDITIONS[page](text)])
    # A link to a file of the repository offers a copy of it. A folder can only be named.
    source[0] = re.sub(
        r"\[([^\]]+)\]\((\.\./[^)#]*)\)", lambda x: x[1] if (DOCS / x[2]).is_dir() else x[0], text
    )


def hide_colons(app, kind, name, member, options, lines):
    """Napoleon would take what comes before an attribute's first colon for its type."""
    if kind in ("attribute", "property") and lines:
        lines[0] = lines[0].replace(":", HIDDEN_COLON)


def as_prose(app, kind, name, member, options, lines):
    """In a docstring, |x| is a norm and not a substitution."""
    lines[:] = [line.replace(HIDDEN_COLON, ":") for line in lines]
    lines[:] = [re.sub(r"(`[^`]*`)|\|", lambda x: x[1] or r"\|", line) for line in lines]


def no_constructor(app, kind, name, member, options, signature, returned):
    """A network is made by its class methods, and its constructor is private."""
    return ("", None) if member is leastaction.Network else None


def is_foreign(app, kind, name, member, skip, options):
    """scikit-learn adds methods of its own to each estimator's class."""
    return True if re.fullmatch(r"set_\w+_request", name) else None


def mathml(writer, node):
    """Browsers draw MathML themselves, so the site needs no script from elsewhere."""
    block = isinstance(node, nodes.math_block)
    # The converter lacks `aligned`.
    latex = node.astext().replace(r"\begin{aligned}", r"\begin{array}{rl}")
    latex = latex.replace(r"\end{aligned}", r"\end{array}")
    markup = convert(latex, display="block" if block else "inline")
    markup = re.sub(r"<m[oi]>(&#x02016;)</m[oi]>", r'<mo stretchy="false">\1</mo>', markup)  # ‖
    markup = re.sub(r"<mi>(log|exp|tanh|sin|cos)</mi>", r'<mi class="function">\1</mi>', markup)
    if unknown := re.findall(r">(\\[a-zA-Z]+|&)<", markup):
        logging.getLogger(__name__).warning("cannot draw %s", unknown, location=node)
    writer.body.append(f'<div class="equation">{markup}</div>' if block else markup)
    raise nodes.SkipNode


def setup(app):
    app.connect("source-read", complete)
    app.connect("autodoc-process-docstring", hide_colons, priority=400)  # before Napoleon
    app.connect("autodoc-process-docstring", as_prose, priority=600)
    app.connect("autodoc-process-signature", no_constructor)
    app.connect("autodoc-skip-member", is_foreign)
    app.add_html_math_renderer("mathml", (mathml, None), (mathml, None))
