"""Tables of text, as Markdown and LaTeX."""

import re
from dataclasses import dataclass

_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "±": r"$\pm$", "\n": " "}
)


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word is no markup, and stays readable."""
    marked = r"[\\`*\[\]<>|&~$#!\r\n]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(marked, lambda match: f"&#{ord(match[0])};", text)


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]

    def markdown(self) -> str:
        header, *rows = ([markdown_text(cell) for cell in row] for row in (self.header, *self.rows))
        rule = ["---:" if numeric else "---" for numeric in self.numeric]
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        """It needs the booktabs package."""
        header, *rows = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in (self.header, *self.rows)
        )
        columns = "".join("r" if numeric else "l" for numeric in self.numeric)
        lines = [f"\\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([*lines, "\\end{tabular}\n"])
