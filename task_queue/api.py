"""The task API: the names that programs may import from the queue."""

from task_queue.enqueueing import enqueue, enqueue_many
from task_queue.models import Priority
from task_queue.registry import Mode, handler, task
from task_queue.retry import RetryPolicy
from task_queue.runner import LeaseLost, fenced

__all__ = ["LeaseLost", "Mode", "Priority", "RetryPolicy", "enqueue", "enqueue_many", "fenced", "handler", "task"]
