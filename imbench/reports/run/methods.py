"""A methods paragraph and its BibTeX, to paste into a paper."""

from collections.abc import Mapping
from typing import Any

from imbench.reports.escaping import latex

_IM2MARKUP = """@inproceedings{deng2017image,
  title     = {Image-to-Markup Generation with Coarse-to-Fine Attention},
  author    = {Deng, Yuntian and Kanervisto, Anssi and Ling, Jeffrey and Rush, Alexander M.},
  booktitle = {Proceedings of the 34th International Conference on Machine Learning},
  series    = {PMLR},
  volume    = {70},
  pages     = {980--989},
  year      = {2017}
}"""


def methods_paragraph(summary: Mapping[str, Any]) -> str:
    dataset, protocol, tools = summary["dataset"], summary["protocol"], summary["toolchain"]
    name, score = summary["headline"], summary["metrics"][summary["headline"]]
    rows = f"the first {summary['n']:,}" if summary["partial"] else f"all {summary['n']:,}"
    sentences = [
        f"We evaluated {latex(summary['model']['name'])} on {rows} rows of the "
        f"{latex(dataset['split'])} split of {latex(dataset['name'])}"
        + r"~\cite{dataset}" * bool(dataset["citation"])
        + f" (digest {dataset['digest'][:12]}) with imbench {summary['imbench']}"
        + rf"~\cite{{imbench}}, under version {protocol['version']} of its "
        + f"{latex(protocol['name'])} protocol"
        + r"~\cite{deng2017image}" * _follows_im2markup(summary)
        + ".",
        "Failed, missing and unrenderable rows count as misses.",
    ]
    if tools:
        sentences.append(
            f"Formulas were rendered with {latex(tools['tex'])} and {latex(tools['rasterizer'])}."
        )
    sentences.append(
        rf"The model reaches {score['value']:.2f}\% {latex(name)} (95\% interval "
        f"{score['low']:.2f}--{score['high']:.2f}, with rows that share a formula as one unit)."
    )
    return " ".join(sentences)


def bibtex(summary: Mapping[str, Any]) -> str:
    entries = [
        "@misc{imbench,\n  title = {imbench: a benchmark for image-to-{LaTeX} models},\n"
        f"  key   = {{imbench}},\n  note  = {{Version {summary['imbench']}}}\n}}"
    ]
    if citation := summary["dataset"]["citation"]:
        name = latex(summary["dataset"]["name"])
        entries.append(
            f"@misc{{dataset,\n  title = {{{{{name}}}}},\n  key   = {{{name}}},\n"
            f"  note  = {{{latex(citation)}}}\n}}"
        )
    return "\n\n".join(entries + [_IM2MARKUP] * _follows_im2markup(summary))


def _follows_im2markup(summary: Mapping[str, Any]) -> bool:
    return bool(summary["protocol"]["name"] == "icml2017" and not summary["protocol"]["digest"])
