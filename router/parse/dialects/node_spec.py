"""The list of failed tests that ends the default output of `node --test`."""

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.dialect import Dialect
from router.parse.dialects.tap import NamesInFiles
from router.parse.finding import finding
from router.parse.traces.js import NODE_CANCELLED, js_error

_PLACE = r"test at (.{1,500}?):(\d{1,9}):\d++$"
_TITLE = r"\u2716 (.+?)(?: \([\d.]++ms\))?$"
_TO_DO = r"ms\) # "


class NodeSpec(Dialect):
    triggers = ("\u2716 failing tests:",)

    def read(self, line: str) -> None:
        names = NamesInFiles()
        self.log.take(str.strip, limit=1)
        while (at := rx(_PLACE).match("".join(self.log.ahead(1)))) and self.log.take_line():
            title = rx(_TITLE).match(self.log.take_line() or "")
            body = self.log.take(lambda text: text[:1].strip())
            # An error of the runner's own, such as a timeout, is printed as a string.
            error = js_error([rx(r"^  '(.*)'$").sub(r"\1", text) for text in body])
            # The suite whose hook cancelled a test is listed too, with the hook's error.
            if not title or rx(_TO_DO).search(title[1]) or NODE_CANCELLED in (error.message or ""):
                continue
            place = Place(at[1], int(at[2]))
            test = names.distinct(title[1], place)
            self.results.report(
                finding(Kind.TEST, error, test=test, runner="tap", place=place, module=at[1])
            )
