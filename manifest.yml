# For HTTP mode, see docs/slack.md.
display_information:
  name: Errand
  description: Does real work through tools, and asks before it changes anything.
  background_color: "#1f4e46"
features:
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: Errand
    always_online: true
  slash_commands:
    - command: /errand
      description: Your pending approvals; for admins, the log
      usage_hint: help | pending | logs | show ID | stats
      should_escape: true
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history  # threads that it is called into
      - channels:read     # whether a channel is shared with another organisation
      - chat:write
      - commands
      - files:read        # attachments
      - files:write       # /errand export
      - groups:history
      - groups:read
      - im:history
      - im:write          # approvers and admins
      - mpim:history
      - mpim:read
      - usergroups:read
      - users:read
settings:
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - message.channels
      - message.groups
      - message.im
      - message.mpim
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
