"""What the 2020 paper's captions and text say of each figure, in our own words."""

CLAIMS = {
    1: (
        "a network of two neurons and one arc has one constraint. Panel (a) cuts it with a plane "
        "of constant input, and panel (b) lays that cut flat, with the weight against the output."
    ),
    2: (
        "the inputs run round a circle through the square's corners, which are marked as diamonds. "
        "An example has a label only inside the small disc around a corner, and the discs are "
        "coloured by class."
    ),
    3: (
        "the network has two input signals, one hidden layer, tanh neurons with biases, and a "
        "supervision signal at its output. The text does not say how many neurons are hidden."
    ),
    4: (
        "at η = 0.3 every weight and bias of the first-order model, stepped by Euler's method, "
        "goes to nearly the same value as under the baseline. The two cannot be told apart at "
        "first, and the authors put the later gap down to rounding."
    ),
    5: (
        "light masses and strong damping make the second-order model behave almost as the "
        "first-order one does. The small gap that remains is put down to inertia."
    ),
    6: (
        "the two models of Fig. 5 start with different velocities, unless the potential is faded "
        "in by 1 − exp(−ϑt). With that ramp, in panel (b), they agree better near t = 0."
    ),
    7: (
        "one run at the fifth setting of Table II classifies the whole of every disc with a "
        "margin, though the input visits only an arc of each. The caption does not say how the run "
        "was picked, and the row's Acc of 0.95 means that some runs fail."
    ),
    8: "one of the baseline's ten runs, picked at random, has much the same margin as Fig. 7.",
    9: (
        "the second-order model is drawn above the baseline at three settings. Its weights "
        "oscillate markedly in (a), and stop doing so only under the strong damping of (c). Where "
        "inertia matters, they answer the signal more slowly and with fewer sharp peaks."
    ),
}
