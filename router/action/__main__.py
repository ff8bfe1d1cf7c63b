import os

from router.action import run_action
from router.cli import guarded

guarded(lambda: run_action(os.environ))
