"""The part of Block Kit that the local Slack accepts, with Slack's limit on each field."""

from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

Id = Annotated[str, Field(min_length=1, max_length=255)]
Words = TypeVar("Words", bound=str)
UpTo24 = Annotated[str, Field(min_length=1, max_length=24)]
UpTo75 = Annotated[str, Field(min_length=1, max_length=75)]
UpTo150 = Annotated[str, Field(min_length=1, max_length=150)]
UpTo2000 = Annotated[str, Field(min_length=1, max_length=2000)]
UpTo3000 = Annotated[str, Field(min_length=1, max_length=3000)]
Filled = Annotated[str, Field(min_length=1)]
BY_TYPE = Field(discriminator="type")


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class Plain(Shape, Generic[Words]):
    type: Literal["plain_text"]
    text: Words
    emoji: bool = True


class Mrkdwn(Shape, Generic[Words]):
    type: Literal["mrkdwn"]
    text: Words
    verbatim: bool = False


class Element(Shape):
    action_id: Id = "-"


class Button(Element):
    type: Literal["button"]
    text: Plain[UpTo75]
    value: UpTo2000 = "-"
    url: UpTo3000 = "-"
    style: Literal["primary", "danger"] = "primary"
    accessibility_label: UpTo75 = "-"


class Thumb(Shape):
    text: Plain[UpTo75]
    value: UpTo2000
    accessibility_label: UpTo75 = "-"


class FeedbackButtons(Element):
    type: Literal["feedback_buttons"]
    positive_button: Thumb
    negative_button: Thumb


class Option(Shape):
    text: Annotated[Plain[UpTo75] | Mrkdwn[UpTo75], BY_TYPE]
    value: UpTo150
    description: Plain[UpTo75] | None = None


class Control(Element):
    focus_on_load: bool = False


class TextInput(Control):
    type: Literal["plain_text_input"]
    initial_value: Annotated[str, Field(max_length=3000)] = ""
    multiline: bool = False
    min_length: Annotated[int, Field(ge=0, le=3000)] = 0
    max_length: Annotated[int, Field(ge=1, le=3000)] = 3000
    placeholder: Plain[UpTo150] | None = None


class NumberInput(Control):
    type: Literal["number_input"]
    is_decimal_allowed: bool
    initial_value: str = ""
    min_value: str = ""
    max_value: str = ""
    placeholder: Plain[UpTo150] | None = None


class DatePicker(Control):
    type: Literal["datepicker"]
    initial_date: Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$")] = ""
    placeholder: Plain[UpTo150] | None = None


class Select(Control):
    type: Literal["static_select"]
    options: Annotated[list[Option], Field(min_length=1, max_length=100)]
    initial_option: Option | None = None
    placeholder: Plain[UpTo150] | None = None

    @model_validator(mode="after")
    def _starts_on_an_option(self) -> Self:
        if self.initial_option and self.initial_option not in self.options:
            raise ValueError("initial_option must be one of the options")
        return self


class Checkboxes(Control):
    type: Literal["checkboxes"]
    options: Annotated[list[Option], Field(min_length=1, max_length=10)]
    initial_options: Annotated[list[Option], Field(min_length=1)] = []

    @model_validator(mode="after")
    def _starts_on_options(self) -> Self:
        if any(option not in self.options for option in self.initial_options):
            raise ValueError("initial_options must be among the options")
        return self


class Styled(Shape):
    style: dict[Literal["bold", "italic", "strike", "code"], bool] = {}


class RichWords(Styled):
    type: Literal["text"]
    text: Filled


class RichLink(Styled):
    type: Literal["link"]
    url: Filled
    text: str = ""


class RichUser(Styled):
    type: Literal["user"]
    user_id: Filled


class RichGroup(Styled):
    type: Literal["usergroup"]
    usergroup_id: Filled


class RichChannel(Styled):
    type: Literal["channel"]
    channel_id: Filled


class RichBroadcast(Styled):
    type: Literal["broadcast"]
    range: Literal["here", "channel", "everyone"]


class RichEmoji(Shape):
    type: Literal["emoji"]
    name: Filled


Inline = RichWords | RichLink | RichUser | RichGroup | RichChannel | RichBroadcast | RichEmoji


class RichSection(Shape):
    type: Literal["rich_text_section"]
    elements: list[Annotated[Inline, BY_TYPE]]


class RichBox(Shape):
    type: Literal["rich_text_preformatted", "rich_text_quote"]
    elements: list[Annotated[Inline, BY_TYPE]]
    border: int = 0


class RichList(Shape):
    type: Literal["rich_text_list"]
    style: Literal["bullet", "ordered"]
    elements: list[RichSection]
    indent: Annotated[int, Field(ge=0, le=8)] = 0
    offset: int = 0
    border: int = 0


class Block(Shape):
    block_id: Id = "-"


class RichText(Block):
    type: Literal["rich_text"]
    elements: list[Annotated[RichSection | RichBox | RichList, BY_TYPE]]


class Section(Block):
    type: Literal["section"]
    text: Annotated[Plain[UpTo3000] | Mrkdwn[UpTo3000], BY_TYPE] | None = None
    fields: Annotated[
        list[Annotated[Plain[UpTo2000] | Mrkdwn[UpTo2000], BY_TYPE]], Field(min_length=1, max_length=10)
    ] = []
    accessory: Button | None = None
    expand: bool = False

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text or self.fields):
            raise ValueError("a section needs text or fields")
        return self


class Context(Block):
    type: Literal["context"]
    elements: Annotated[
        list[Annotated[Plain[UpTo3000] | Mrkdwn[UpTo3000], BY_TYPE]], Field(min_length=1, max_length=10)
    ]


class Header(Block):
    type: Literal["header"]
    text: Plain[UpTo150]


class Divider(Block):
    type: Literal["divider"]


class Actions(Block):
    type: Literal["actions"]
    elements: Annotated[list[Button], Field(min_length=1, max_length=25)]


class ContextActions(Block):
    type: Literal["context_actions"]
    elements: Annotated[list[FeedbackButtons], Field(min_length=1, max_length=5)]


class Markdown(Block):
    type: Literal["markdown"]
    text: Filled


class RawText(Shape):
    type: Literal["raw_text"]
    text: Filled


class Column(Shape):
    align: Literal["left", "center", "right"] = "left"
    is_wrapped: bool = False


Row = Annotated[list[Annotated[RawText | RichText, BY_TYPE]], Field(min_length=1, max_length=20)]


class Table(Block):
    type: Literal["table"]
    rows: Annotated[list[Row], Field(min_length=1, max_length=100)]
    column_settings: Annotated[list[Column | None], Field(max_length=20)] = []


class Input(Block):
    type: Literal["input"]
    label: Plain[UpTo2000]
    element: Annotated[TextInput | NumberInput | DatePicker | Select | Checkboxes, BY_TYPE]
    hint: Plain[UpTo2000] | None = None
    optional: bool = False


Anywhere = Section | RichText | Context | Header | Divider | Actions


class MessageBlocks(Shape):
    blocks: list[Annotated[Anywhere | Markdown | Table | ContextActions, BY_TYPE]]


class Surface(Shape):
    private_metadata: Annotated[str, Field(max_length=3000)] = ""
    callback_id: Id = "-"
    external_id: Id = "-"


class Home(Surface):
    type: Literal["home"]
    blocks: Annotated[list[Annotated[Anywhere, BY_TYPE]], Field(max_length=100)]


class Modal(Surface):
    type: Literal["modal"]
    title: Plain[UpTo24]
    blocks: Annotated[list[Annotated[Anywhere | Input, BY_TYPE]], Field(max_length=100)]
    submit: Plain[UpTo24] | None = None
    close: Plain[UpTo24] | None = None
    clear_on_close: bool = False
    notify_on_close: bool = False

    @model_validator(mode="after")
    def _can_be_submitted(self) -> Self:
        if not self.submit and any(isinstance(block, Input) for block in self.blocks):
            raise ValueError("a modal with inputs needs a submit button")
        return self
