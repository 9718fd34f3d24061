"""Tasks for other harnesses. They ask the items, and `fairstress score` reads their logs."""

from pathlib import Path

LM_EVAL_TASKS = Path(__file__).with_name("lm_eval_tasks")
