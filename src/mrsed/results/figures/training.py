"""Each model's losses and held-out F1, epoch by epoch."""

from matplotlib.ticker import MaxNLocator

from mrsed.core.tsv import read_tsv
from mrsed.results.catalogue import Result
from mrsed.results.figures.drawing import Drawing, add_legend, panels
from mrsed.results.sources import LeftOut, Sources

_TITLES = {
    "weak_loss": "Loss on tags",
    "strong_loss": "Loss on frames",
    "consistency_loss": "Consistency loss",
    "held_out_f1": "Held-out macro event F1",
}


@Result("training", "Training curves", "Training and speed", reads=("history",), compares=("single", "fused"))
def training(sources: Sources) -> Drawing:
    systems = sources.subject.settings["systems"].values()
    names = dict.fromkeys(name for system in systems for name in system["members"])
    histories = {name: list(map(read_tsv, sources.paths("history", name))) for name in names}
    if not (every := [history for models in histories.values() for history in models if len(history)]):
        raise LeftOut("the models all come from files, which have no history")
    # A loss that a recipe does not use stays at zero.
    columns = [
        name
        for name in _TITLES
        if any(name in each and (name == "held_out_f1" or each[name].any()) for each in every)
    ]
    figure, axes = panels([_TITLES[name] for name in columns], 2 if len(columns) == 4 else 3, row_inches=1.8)
    for name, panel in zip(columns, axes, strict=True):
        for colour, (model, runs) in enumerate(histories.items()):
            for history in (each for each in runs if name in each):
                look = f".-C{colour}" if len(history) < 20 else f"-C{colour}"
                panel.plot(history["epoch"], history[name], look, linewidth=0.9, alpha=0.8, label=model)
        panel.set_ylim(0, 1.05 * panel.get_ylim()[1])
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.supxlabel("Epoch")
    add_legend(figure, axes)
    return Drawing(f"The training of each of the {len(every)} models, with a colour for each name.", figure)
