"""The first release kept its models here, so its pickles ask for this module."""

raise ImportError(
    "this pickle holds a model from an earlier release of leastaction, and a pickle opens only in "
    "the release that wrote it. Load it there and call `model.save(path)`; `leastaction.load` "
    "opens that file in every later release"
)
