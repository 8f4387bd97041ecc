"""What a table leaves open. All of it is gathered, so that the user can answer in one go."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from ..errors import Question, WorkbenchError


class OpenQuestion(BaseModel, frozen=True, defer_build=True):
    """A `Question`, as `inspect` lists it."""

    column: str | None
    message: str
    flags: list[str]


class Questions(list[OpenQuestion]):
    """The questions so far."""

    reword: Callable[[str], str] = staticmethod(str)
    """Applied to each message from now on."""

    def ask(self, question: Question) -> None:
        """Add one."""
        self.append(
            OpenQuestion(column=question.column, message=self.reword(str(question)), flags=question.flags)
        )

    @contextmanager
    def about(self, column: str | None) -> Iterator[None]:
        """Whatever is wrong with this column becomes a question, and the rest of the block is skipped."""
        try:
            yield
        except Question as question:
            self.ask(question)
        except WorkbenchError as error:
            self.ask(Question(str(error), column))

    def require_none(self) -> None:
        """Stop, with the whole list."""
        if len(self) == 1:
            raise WorkbenchError(self[0].message)
        if self:
            numbered = (f"{number}. {question.message}" for number, question in enumerate(self, 1))
            raise WorkbenchError("\n".join([f"The table leaves {len(self)} questions open.", *numbered]))
