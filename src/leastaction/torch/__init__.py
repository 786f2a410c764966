"""The laws of motion on PyTorch modules. Needs the `torch` extra."""

from leastaction import extras

with extras.needed("torch"):
    from leastaction.torch.coherence import GroupCoherence, Information, MotionCoherence
    from leastaction.torch.learner import Learner
    from leastaction.torch.optimizer import Dissipative

__all__ = ["Dissipative", "GroupCoherence", "Information", "Learner", "MotionCoherence"]
