"""Ideas that leash leaves out, each measured against what it does instead, on a reference run.

python benchmarks/ideas.py states runs/main/collect     other layers, pooling, no free signals
python benchmarks/ideas.py handoffs runs/main/collect   shared steps, a restart, no history
"""

import argparse
import copy
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

import leash
from leash import events
from leash.cli import session
from leash.config import parse_config
from leash.core.metrics import mean_interval
from leash.dialects.dom import EXAMPLES
from leash.runs import Run
from leash.runs.training_episodes import load_training_episodes
from leash.runs.transcripts import steps
from leash.strategies import registry
from leash.strong.text_agent import TextAgent


@torch.inference_mode()
def recompute_states(found, name):
    """For each episode, (layers, tokens, width) states of its first prompt and of each action."""
    tokenizer, dom = AutoTokenizer.from_pretrained(name), leash.dialects.get("dom")
    model = AutoModel.from_pretrained(name, dtype=torch.bfloat16)
    prefix_cache = model(**tokenizer(EXAMPLES, return_tensors="pt")).past_key_values
    for example in found.examples:
        cache, seen, parts = copy.deepcopy(prefix_cache), EXAMPLES, []
        for transcript, turn in steps(example.run, example.record):
            prompt = dom.prompt(transcript).text
            for text in (prompt.removeprefix(seen), turn.reply):
                tokens = tokenizer(text, return_tensors="pt").input_ids
                output = model(tokens, past_key_values=cache, output_hidden_states=True)
                parts.append(torch.cat(output.hidden_states).float().numpy())
            seen = prompt + turn.reply
        yield [parts[0], *parts[1::2]]


def states(run):
    found = load_training_episodes([run])
    depth = {"final layer": -1, "three quarters up": 22, "half way up": 15}
    pools = {"last token": lambda rows: rows[-1], "mean of tokens": lambda rows: rows.mean(axis=0)}
    banks = {(layer, pool): leash.Bank() for layer in depth for pool in pools}
    without_signals = leash.Bank()
    recomputed = recompute_states(found, run.config["weak"]["model"])
    for known, parts in zip(found.bank, recomputed, strict=True):
        facts = {name: getattr(known, name) for name in ("strong_passed", "strong_cost", "group")}
        facts |= {"handoffs": known.handoffs, "passed": known.passed}
        for (layer, pool), bank in banks.items():
            query, *actions = (pools[pool](part[depth[layer]]) for part in parts)
            bank.add(known.task, query, actions, **facts, **known.per_step)
        costs = known.per_step["weak_costs"]
        without_signals.add(known.task, known.query, known.steps, **facts, weak_costs=costs)
    rows = {"as recorded": found.bank, "without free signals": without_signals}
    for name, bank in (rows | {", ".join(key): bank for key, bank in banks.items()}).items():
        policy = leash.fit(bank, 0.2)
        cost = policy.with_budget("match").forecast.cost_share
        print(f"{name:35} success at 20%: {policy.forecast.success:.1%}  to match: {cost:.0%}")


def handoffs(run):
    """Of the weak agent's failures that were handed over after one step, the share rescued."""
    handed = list(run.records("handoff-at-1"))
    tasks, config = [record.task for record in handed], parse_config(run.config)
    propose = TextAgent.propose

    def without_history(agent, transcript):
        return propose(agent, replace(transcript, steps=transcript.steps[1:]))

    spec = registry.at_steps({task.id: 1 for task in tasks}, "told-nothing")
    with patch.object(TextAgent, "propose", without_history):
        out = run.path.with_name("told-nothing")
        no_history = session.with_runner(lambda runner: runner.play(spec, tasks), config, out, 1)
    allowance = config.episode.strong_steps
    usual = np.array([record.passed for record in handed], float)
    prompts = [record.prompt_id for record in handed]
    print(f"{len(handed)} handoffs rescued {mean_interval(usual, prompts):.1%}")
    for name, passed in {
        "shared steps": [r.passed and len(r.of(events.Acted)) <= allowance for r in handed],
        "a restart": [run.record("strong", task.id).passed for task in tasks],
        "no history": [record.passed for record in no_history],
    }.items():
        print(f"{name:15} {mean_interval(np.array(passed, float) - usual, prompts):+.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("job", choices=("states", "handoffs"))
    parser.add_argument("run", type=Path)
    args = parser.parse_args()
    torch.set_num_threads(1)
    {"states": states, "handoffs": handoffs}[args.job](Run(args.run))
