"""The law as users name it."""

from leastaction.errors import InputError
from leastaction.laws.law import Law, Motion
from leastaction.network.network import Network


class Green(Law):
    """The least action over functions of the inputs' past, instead of over a network's weights.

    The minimum is a sum of Green's functions, one for each label, which is Gaussian-process
    regression. The evidence sets its priors, so it finds which inputs matter and how late they
    act, and it has no parameters. It serves `Regressor` and `Classifier`.
    """

    def _start(self, network: Network) -> Motion:
        raise InputError(
            "Green() learns a function and moves no weights, so it takes no network; "
            "use Regressor(Green()) or Classifier(Green())"
        )
