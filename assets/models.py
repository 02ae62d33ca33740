#!/usr/bin/env python3
"""Rebuilds models.tsv and models.LICENSE from the price list inside a LiteLLM wheel.

    pip download --no-deps --dest /tmp/litellm litellm
    python3 assets/models.py /tmp/litellm/litellm-*.whl
"""

import json
import re
import sys
import zipfile
from decimal import Decimal
from pathlib import Path

SAME_NAME = "aihubmix anthropic dashscope deepseek gemini groq minimax mistral moonshot openai openrouter volcengine"
CATALOGUES = {name: name for name in SAME_NAME.split()} | {"zai": "zhipu"}
COSTS = [
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
]


def rates(model, suffix=""):
    """Dollars per million tokens, or None without both an input and an output price."""
    costs = [model.get(name + suffix, model.get(name)) for name in COSTS]
    if None in costs[:2]:
        return None
    return ",".join("" if cost is None else f"{(Decimal(cost) * 10**6).normalize():f}" for cost in costs)


def columns(model):
    yield model.get("max_input_tokens", "")
    yield model.get("max_output_tokens", "")
    if not rates(model):
        return
    yield rates(model)
    for key in model:
        if tier := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key):
            yield int(tier[2]) * 1000
            yield rates(model, tier[1])
            return


def main(wheel_path):
    wheel = zipfile.ZipFile(wheel_path)
    version = Path(wheel_path).name.split("-")[1]
    models = json.loads(wheel.read("litellm/model_prices_and_context_window_backup.json"), parse_float=Decimal)
    rows = {}
    for key, model in models.items():
        source = model.get("litellm_provider")
        if source in CATALOGUES and model.get("mode") == "chat" and not key.startswith("ft:"):
            rows[CATALOGUES[source], key.removeprefix(source + "/")] = columns(model)

    credit = f"models.tsv is derived from the model price list of LiteLLM {version}"
    lines = [
        f"# {credit} (MIT, see models.LICENSE). Written by models.py.",
        "# catalogue, model, window, output cap, rates, then the prompt size above which other rates apply, and those.",
        "# Rates are dollars per million tokens: input, output, cache read, cache write.",
        *("\t".join(map(str, [*key, *rows[key]])).rstrip() for key in sorted(rows)),
    ]
    here = Path(__file__).parent
    (here / "models.tsv").write_text("\n".join(lines) + "\n")
    licence = wheel.read(f"litellm-{version}.dist-info/licenses/LICENSE").decode()
    notice = licence[licence.index("MIT License") :]
    (here / "models.LICENSE").write_text(f"{credit}, https://github.com/BerriAI/litellm.\n\n{notice}")


if __name__ == "__main__":
    main(*sys.argv[1:])
