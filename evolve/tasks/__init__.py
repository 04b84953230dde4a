"""Tasks in Harbor's layout: reading them, naming them by their content, and making new ones."""

from evolve.tasks.blueprint import Blueprint
from evolve.tasks.config import SPLITS, Split, TaskConfig
from evolve.tasks.families import Family, find_families
from evolve.tasks.folder import load_task, load_tasks, task_folders
from evolve.tasks.task import Task, default_split, hash_task

__all__ = [
    "SPLITS",
    "Blueprint",
    "Family",
    "Split",
    "Task",
    "TaskConfig",
    "default_split",
    "find_families",
    "hash_task",
    "load_task",
    "load_tasks",
    "task_folders",
]
