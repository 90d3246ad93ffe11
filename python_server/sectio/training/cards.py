"""The card of a newly trained model. It names no slide, since a model may be sent to others."""

from sectio.models.card import DataCredit, ModelCard
from sectio.training.plan import Plan, RecipeName


def own_credit(slides: int) -> DataCredit:
    return DataCredit(source=f"{slides} slides of the user's", labelled_by="The user", terms="The user's")


def new_card(base: ModelCard, plan: Plan, credit: tuple[DataCredit, ...]) -> ModelCard:
    """With the network of `base`. Fine-tuning inherits the credit, but no claim about accuracy."""
    tuned = plan.recipe == RecipeName.FINE_TUNE
    return ModelCard(
        name=base.name,
        task=base.task,
        description=f"Fine-tuned from '{base.name}'." if tuned else f"Trained with the {plan.recipe} recipe.",
        architecture=base.architecture,
        settings=base.settings,
        um_per_px=base.um_per_px,
        classes=base.classes,
        thresholds=base.thresholds,
        training_data=tuple(dict.fromkeys([*(base.training_data if tuned else ()), *credit])),
    )
