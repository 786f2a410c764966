"""A small convolutional network learns digits that arrive in batches at irregular times.

The times are simulated. The 8 × 8 digits are those of Alpaydin and Kaynak (1998), as shipped with
scikit-learn, so this needs the `torch` and `sklearn` extras.
"""

import torch
from sklearn.datasets import load_digits
from torch import nn

from leastaction.torch import Dissipative


def accuracy(epochs=15, seed=0):
    """Train on 1,400 digits, and return the share of the other 397 that are read right."""
    torch.manual_seed(seed)
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 8 - 1
    labels = torch.tensor(digits.target)
    train, test = torch.randperm(len(labels)).split(1400)

    model = nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )
    optimizer = Dissipative(model.parameters(), damping=0.5, mass=10.0)
    for _ in range(epochs):
        for batch in train[torch.randperm(len(train))].split(32):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step(dt=torch.empty(()).exponential_())  # the wait for the next batch

    optimizer.zero_grad()
    optimizer.step(dt=100.0)  # with no gradient, the weights coast to rest
    with torch.no_grad():
        return (model(images[test]).argmax(1) == labels[test]).float().mean().item()


if __name__ == "__main__":
    print(f"Accuracy on held-out digits: {accuracy():.1%}")
