"""
Quick start
===========

Which measurements tell three kinds of wine apart, and how precisely must each be known?
"""

from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from sklearn_dib import DIBClassifier
from sklearn_dib.plot import FeatureConfusionDisplay, ImportanceDisplay, InformationPlaneDisplay

X, y = load_wine(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
model = DIBClassifier(random_state=0).fit(X_train, y_train)
print(f"Accuracy: {model.score(X_test, y_test):.2f}")
ImportanceDisplay.from_estimator(model)

# %%
# One fit gave a whole path of models. The thick curve is the error that each budget of bits
# allows, and the coloured ones show how the budget is spent.
InformationPlaneDisplay.from_estimator(model, X_test, y_test)

# %%
# Dark blocks are values that the model treats alike. More bits buy finer distinctions.
FeatureConfusionDisplay.from_estimator(
    model, features=["flavanoids", "proline", "color_intensity"], max_bits=[1, 3, 6]
)

# %%
# Any point of the path is a model, with no more training.
small = model.at(max_features=3)
print(f"Accuracy from three features: {small.score(X_test, y_test):.2f}")
small.value_clusters("flavanoids")[["label", "share"]]
