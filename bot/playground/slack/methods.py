"""The Web API methods that the local Slack serves: their arguments, scopes and rates."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    per_minute: int | None
    scopes: str = ""  # any one will do; this and the arguments are lists of words
    required: str = ""
    optional: str = ""
    takes_json: bool = True


_AUTHOR = "icon_emoji icon_url username"
_CONTENT = "as_user attachments blocks link_names markdown_text metadata parse text"
_HISTORY = "channels:history groups:history im:history mpim:history"
_PAGING = "cursor include_all_metadata inclusive latest limit oldest"

METHODS = {
    "apps.connections.open": Method(50),
    "assistant.threads.setStatus": Method(
        600, "chat:write", "channel_id thread_ts status", f"loading_messages {_AUTHOR}"
    ),
    "auth.test": Method(None),
    "chat.appendStream": Method(100, "chat:write", "channel ts markdown_text", "chunks"),
    "chat.delete": Method(50, "chat:write", "channel ts", "as_user"),
    "chat.getPermalink": Method(None, "", "channel message_ts", takes_json=False),
    "chat.postEphemeral": Method(100, "chat:write", "channel user", f"{_CONTENT} {_AUTHOR} thread_ts"),
    "chat.postMessage": Method(
        None,  # limited for each channel instead
        "chat:write",
        "channel",
        f"{_CONTENT} {_AUTHOR} current_draft_last_updated_ts mrkdwn reply_broadcast thread_ts "
        "unfurl_links unfurl_media",
    ),
    "chat.startStream": Method(
        20,
        "chat:write",
        "channel",
        f"chunks markdown_text thread_ts recipient_user_id recipient_team_id task_display_mode {_AUTHOR}",
    ),
    "chat.stopStream": Method(20, "chat:write", "channel ts", "chunks markdown_text blocks metadata"),
    "chat.update": Method(
        50, "chat:write", "channel ts", f"{_CONTENT} unfurled_attachments reply_broadcast file_ids"
    ),
    "conversations.history": Method(50, _HISTORY, "channel", _PAGING),
    "conversations.info": Method(
        50,
        "channels:read groups:read im:read mpim:read",
        "channel",
        "include_locale include_num_members",
        takes_json=False,
    ),
    "conversations.open": Method(
        50, "channels:manage groups:write im:write mpim:write", "", "channel return_im users prevent_creation"
    ),
    "conversations.replies": Method(50, _HISTORY, "channel ts", _PAGING, takes_json=False),
    "files.completeUploadExternal": Method(
        100, "files:write", "files", f"channel_id thread_ts channels initial_comment blocks {_AUTHOR}"
    ),
    "files.getUploadURLExternal": Method(
        100, "files:write", "length filename", "snippet_type alt_txt", takes_json=False
    ),
    "files.info": Method(100, "files:read", "file", "count cursor limit page", takes_json=False),
    "usergroups.users.list": Method(
        20, "usergroups:read", "usergroup", "include_disabled team_id", takes_json=False
    ),
    "users.info": Method(100, "users:read", "user", "include_locale", takes_json=False),
    "views.open": Method(100, "", "view", "trigger_id interactivity_pointer"),
    "views.publish": Method(100, "", "user_id view", "hash interactivity_pointer"),
    "views.update": Method(100, "", "view", "view_id external_id hash"),
}

DEFAULT_SCOPES = frozenset(
    {
        "app_mentions:read",
        "channels:history",
        "channels:read",
        "chat:write",
        "commands",
        "files:read",
        "files:write",
        "groups:history",
        "groups:read",
        "im:history",
        "im:read",
        "im:write",
        "mpim:history",
        "mpim:read",
        "usergroups:read",
        "users:read",
    }
)
