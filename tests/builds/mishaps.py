"""Runs work in a forked process, and lets something happen to it at a chosen call of the file system."""

import ctypes
import errno
import itertools
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading

# Between two of these, nothing changes on disk. `__exit__` closes a file, which writes what it has buffered.
_STEPS = {"open", "write", "flush", "fsync", "__exit__", "mkdir", "link", "replace", "unlink", "rmdir", "flock"}
_TAKING_ROOM = {"write", "flush", "fsync", "mkdir", "link", "replace"}
_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000


class Child:
    """A process that runs `work`. It has ended or stopped by the time that this is made."""

    def __init__(self, work, *preparations):
        self._reader, writer = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            try:
                try:
                    for prepare in preparations:
                        prepare()
                    outcome = work()
                except BaseException as error:
                    outcome = error
                sys.setprofile(None)
                os.write(writer, pickle.dumps(outcome))
            finally:
                os._exit(0)
        os.close(writer)
        self._wait()

    def _wait(self):
        status = os.waitpid(self.pid, os.WUNTRACED)[1]
        self.is_stopped = os.WIFSTOPPED(status)
        self.was_killed = os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGKILL
        if not self.is_stopped:
            with open(self._reader, "rb") as pipe:
                self.outcome = None if self.was_killed else pickle.load(pipe)  # what it returned or raised

    def finish(self):
        while self.is_stopped:
            os.kill(self.pid, signal.SIGCONT)
            self._wait()
        return self.outcome


def at_step(number, mishap, steps=_STEPS):
    """A preparation, after which `mishap` runs just before that step."""
    counter = itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in steps:
            module = function.__module__ or type(function.__self__).__module__
            if module in ("posix", "io", "_io", "fcntl") and next(counter) == number:
                mishap()

    return lambda: (threading.setprofile(watch), sys.setprofile(watch))


def killed_at(number, steps=_STEPS):
    return at_step(number, lambda: os.kill(os.getpid(), signal.SIGKILL), steps)


def stop(*_):
    os.kill(os.getpid(), signal.SIGSTOP)


def out_of_room_at(number):
    def fail():
        stop()  # so the parent knows that there is such a step
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return at_step(number, fail, _TAKING_ROOM)


def files_limited_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def own_mounts():
    """Whether this process now has mounts of its own, which nobody else sees and which end with it."""
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None).unshare(_CLONE_NEWNS | (_CLONE_NEWUSER if user else 0)):
        return False
    maps = {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"} if user else {}
    try:
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
        return subprocess.run(["mount", "--make-rprivate", "/"], capture_output=True).returncode == 0
    except OSError:
        return False


def mount_disk(folder, kilobytes):
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={kilobytes}k,mode=700", "tmpfs", folder], check=True)
