"""Tasks in Harbor's layout: reading them, and naming them by their content."""

from evolve.tasks.config import SPLITS, Split, TaskConfig
from evolve.tasks.folder import load_task, load_tasks
from evolve.tasks.task import Task, default_split, hash_task

__all__ = ["SPLITS", "Split", "Task", "TaskConfig", "default_split", "hash_task", "load_task", "load_tasks"]
