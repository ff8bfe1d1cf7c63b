"""Saves the issues, comments and Slack messages in the fakes as JSON, and puts them back."""

from dataclasses import asdict
from datetime import datetime

from tests.fakes.slack import Message

_POST = ("id", "author", "body", "created_at", "updated_at")
_THREAD = (*_POST, "title", "labels", "state", "state_reason", "closed_at", "closed_by")


def save_posts(repo, slack):
    threads = {
        number: _fields(thread, _THREAD)
        | {
            "notified": thread.notified,
            "comments": [
                _fields(comment, _POST) | {"reactions": list(comment.reactions)}
                for comment in thread.comments
            ],
        }
        for number, thread in repo.threads.items()
    }
    channels = {
        channel.id: {
            "notified": channel.notified,
            "messages": [asdict(message) | {"arguments": {}} for message in channel.messages],
        }
        for channel in slack.channels.values()
    }
    return {"threads": threads, "channels": channels}


def restore_posts(saved, repo, slack):
    """The pull requests and the channels must be there already."""
    for number, fields in saved["threads"].items():
        thread = repo.threads.get(int(number)) or repo.open_issue("", number=int(number))
        for each in fields["comments"]:
            comment = thread.comment(each["author"], each["body"])
            _assign(comment, each, _POST)
            for user, content in each["reactions"]:
                comment.react(user, content)
        # Tells the fake which mentions are live, so that an edit that keeps them notifies nobody.
        thread.write(fields["body"])
        _assign(thread, fields, (*_THREAD, "notified"))
    for id, fields in saved["channels"].items():
        slack.channels[id].notified = fields["notified"]
        slack.channels[id].messages = [Message(**each) for each in fields["messages"]]


def _fields(post, names):
    values = {name: getattr(post, name) for name in names}
    return {name: v.isoformat() if isinstance(v, datetime) else v for name, v in values.items()}


def _assign(post, fields, names):
    for name in names:
        value = fields[name]
        setattr(post, name, value and datetime.fromisoformat(value) if "_at" in name else value)
