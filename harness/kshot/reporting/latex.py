"""A table for a paper. It needs the packages booktabs and graphicx."""

from kshot.errors import visible
from kshot.reporting.blocks import Cell, Table, words

_COLUMNS_OF_A_NARROW_TABLE = 3
_ESCAPES = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*`"},  # after \\ they would be its arguments, and ?` is a ligature
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
        **{"†": r"$^\dagger$", "≈": r"$\approx$"},
    }
)


def table(table: Table) -> str:
    """The title and the note make the caption. A wide table spans both columns of a paper that has two."""
    environment = "table*" if len(table.headers) > _COLUMNS_OF_A_NARROW_TABLE else "table"
    heading, *lines = (" & ".join(map(_escaped, row)) + r" \\" for row in (table.headers, *table.rows))
    return "\n".join(
        [
            rf"\begin{{{environment}}}",
            r"\centering",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{",
            rf"\begin{{tabular}}{{{('l' * table.numeric_from).ljust(len(table.headers), 'r')}}}",
            *(r"\toprule", heading, r"\midrule", *lines, r"\bottomrule"),
            r"\end{tabular}}",
            rf"\caption{{{_escaped(f'{table.title}. {table.note}')}}}",
            rf"\end{{{environment}}}",
            "",
        ]
    )


def _escaped(cell: Cell) -> str:
    return " ".join(visible(words(cell).text).split()).translate(_ESCAPES).replace("--", "-{}-")
