"""Each model's losses and held-out F1, epoch by epoch."""

from matplotlib.ticker import MaxNLocator

from mrsed.core.tsv import read_tsv
from mrsed.results.figures.drawing import Drawing, add_legend, panels
from mrsed.results.sources import Sources

_TITLES = {
    "weak_loss": "Loss on tags",
    "strong_loss": "Loss on frames",
    "consistency_loss": "Consistency loss",
    "held_out_f1": "Macro event F1 on held-out training clips",
}


def draw(sources: Sources) -> Drawing:
    histories = {
        resolution: [read_tsv(path) for path in sources.paths("history", resolution)]
        for resolution in sources.subject.resolutions
    }
    every = [history for models in histories.values() for history in models]
    # A loss that the recipe does not use stays at zero.
    columns = [
        name for name in _TITLES if name in every[0] and (name == "held_out_f1" or every[0][name].any())
    ]
    figure, axes = panels([_TITLES[name] for name in columns], 2 if len(columns) == 4 else 3, row_inches=2.4)
    for name, panel in zip(columns, axes, strict=True):
        for colour, (resolution, models) in enumerate(histories.items()):
            for history in models:
                look = f".-C{colour}" if len(history) < 20 else f"-C{colour}"
                panel.plot(history["epoch"], history[name], look, linewidth=0.9, alpha=0.8, label=resolution)
        panel.set_ylim(0, 1.05 * panel.get_ylim()[1])
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.supxlabel("Epoch")
    add_legend(figure, axes)
    return Drawing(f"The training of each of the {len(every)} models, coloured by resolution.", figure)
