import subprocess
from importlib.resources import files

FORMULAS = (files("imbench.manifests") / "demo_formulas.txt").read_text("ascii").splitlines()


def test_the_formulas_are_distinct_and_spaced():
    assert len(set(FORMULAS)) == len(FORMULAS) == 150
    assert all(formula == " ".join(formula.split()) for formula in FORMULAS)


def test_every_formula_compiles_and_fits_the_line(tmp_path):
    body = "".join(f"\\[ {formula} \\]\n" for formula in FORMULAS)
    (tmp_path / "all.tex").write_text(
        rf"\documentclass[12pt]{{article}}\usepackage{{amsmath}}\begin{{document}}{body}"
        r"\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "all.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert run.returncode == 0, run.stdout
    assert "Overfull" not in run.stdout
