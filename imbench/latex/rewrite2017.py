"""What im2markup does to a formula before it typesets it."""

from imbench.latex.tokens import BLANKS


def rewrite2017(formula: str) -> str:
    formula = formula.strip(BLANKS)
    formula = formula.replace(r"\pmatrix", r"\mypmatrix").replace(r"\matrix", r"\mymatrix")
    # im2markup's quirk: this also eats the percent sign of a final \%.
    formula = formula.strip("%") or r"\hspace{1cm}"
    return close_up_lengths(formula)


def close_up_lengths(formula: str) -> str:
    r"""Turn the tokenised `\hspace { 1 c m }` back into a length that TeX can read."""
    for opening in ("hspace {", "vspace {"):
        pieces, done = [], 0
        while (start := formula.find(opening, done)) >= 0 and (
            end := formula.find("}", start)
        ) >= 0:
            start += len(opening)
            pieces += [formula[done:start], formula[start:end].replace(" ", "")]
            done = end
        formula = "".join(pieces) + formula[done:]
    return formula
