"""A document in Markdown, in which users' text stays text. Its tables can be had in LaTeX too."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

# An underscore between letters is plain in Markdown; all of these could begin markup.
MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # these would extend the line break before them
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def markdown(text: object) -> str:
    return MARKDOWN.sub(r"\\\g<0>", " ".join(str(text).split()))


def latex(text: object) -> str:
    return " ".join(str(text).split()).translate(LATEX)


@dataclass(frozen=True)
class Table:
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]

    def to_markdown(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        return "\n".join(f"| {' | '.join(map(markdown, line))} |" for line in lines)

    def to_latex(self, heading: str) -> str:
        head, *body = (" & ".join(map(latex, line)) + r" \\" for line in [self.columns, *self.rows])
        return "\n".join(
            [
                r"\begin{table}\centering\small",
                rf"\caption{{{latex(heading)}. {latex(self.caption)}}}",
                rf"\begin{{tabular}}{{l{'r' * (len(self.columns) - 1)}}}",
                *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
                r"\end{tabular}",
                r"\end{table}",
            ]
        )


class Document:
    """Collects a report. Everything given to it is plain text."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._heading = ""
        self.blocks: list[str] = []
        self.latex_tables: list[str] = []
        self.figures: list[Path] = []

    def heading(self, text: str, level: int = 2) -> None:
        self._heading = text if level == 2 else self._heading
        self.blocks.append(f"{'#' * level} {markdown(text)}")

    def paragraph(self, text: str) -> None:
        self.blocks.append(markdown(text))

    def bullets(self, items: Iterable[str]) -> None:
        if lines := [f"- {markdown(item)}" for item in dict.fromkeys(items)]:
            self.blocks.append("\n".join(lines))

    def table(self, table: Table) -> None:
        if table.rows:
            self.blocks += [markdown(table.caption), table.to_markdown()]
            self.latex_tables.append(table.to_latex(self._heading))

    def figure(self, caption: str) -> Path:
        """Place a figure, and return the path to draw it to. Only letters and digits of any text reach that."""
        words = re.findall(r"[a-z0-9]+", f"{self._heading[:30]} {caption}".lower())
        name = f"figures/{len(self.figures) + 1:02}-{'-'.join(words)[:70]}.png"
        self.blocks.append(f"![{markdown(caption)}]({name})")
        self.figures.append(self._folder / name)
        return self.figures[-1]
