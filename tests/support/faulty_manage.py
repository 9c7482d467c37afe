"""manage.py, with the sample tasks, and with a message that kills the worker: any to an address starting "poison"."""

import os
import signal
import sys
from pathlib import Path

import django

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[2])
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "notify_project.settings")
    django.setup()

    import tests.task_queue.sample_tasks  # noqa: F401
    from notify_project.cli import main
    from transports.smtp.transport import SmtpTransport

    def send(transport, message, real_send=SmtpTransport.send):
        if message.to.startswith("poison"):
            os.kill(os.getpid(), signal.SIGKILL)
        return real_send(transport, message)

    SmtpTransport.send = send
    main()
