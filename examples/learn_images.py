"""
Learn from images
=================

When the digits are passed as 8 x 8 images, and not as flat rows, RA-DAE reads them through a
convolutional layer. The figure shows the filters that it learned. It also shows which parts of five
digits counted for its predictions (red) and against them (blue).
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

from skdeepstream import RADAEClassifier
from skdeepstream.plotting import FilterDisplay

digits = load_digits()
for name, X in {"flat rows": digits.data, "images": digits.images}.items():
    model = RADAEClassifier(random_state=0)
    for start in range(0, 1200, 200):
        model.partial_fit(X[start : start + 200], digits.target[start : start + 200])
    print(f"Accuracy on {name}: {model.score(X[1200:], digits.target[1200:]):.1%}")

figure = plt.figure(figsize=(11, 3.5), layout="constrained")
left, right = figure.subfigures(1, 2, width_ratios=(2, 3))
FilterDisplay.from_estimator(model, ax=left.subplots()).ax_.set_title("Filters")
shown = digits.images[1200:1205]
columns = zip(
    right.subplots(2, 5).T, shown, model.predict(shown), model.explain(shown), strict=True
)
for (top, bottom), image, answer, effects in columns:
    top.imshow(image, cmap="gray_r")
    top.set(title=f"Read as {answer}", xticks=[], yticks=[])
    bottom.imshow(effects, cmap="RdBu_r", vmin=-abs(effects).max(), vmax=abs(effects).max())
    bottom.set(xticks=[], yticks=[])
figure.savefig("learn_images.png")
