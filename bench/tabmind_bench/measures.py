"""What is timed. Contenders take turns, and the one who goes first changes each round."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from tabmind.errors import TabmindError
from tabmind_bench.contenders import Contender, Timing, Transformers
from tabmind_bench.texts import Texts
from tabmind_export.progress import Progress, Report

USUAL_CONTEXT, LONG_CONTEXT = 1000, 4000
_FRAME_TOKENS = 40  # the template's, and the request's
_HOST_TOKENS = 48
_FILE_TOKENS = 160


@dataclass
class Race:
    contenders: Sequence[Contender]
    texts: Texts
    rounds: int
    report: Report
    decode_tokens: int = 16
    # By measure, then contender.
    milliseconds: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    passes_per_token: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def note(self, measure: str, contender: Contender, milliseconds: float) -> None:
        self.milliseconds.setdefault(measure, {}).setdefault(contender.name, []).append(milliseconds)

    def turns(self, step: str, prompts: Sequence[str]) -> Iterator[tuple[str, Contender]]:
        """Each contender gets each prompt."""
        for number, prompt in enumerate(prompts):
            self.report(Progress(step, number, len(prompts)))
            first = number % len(self.contenders)
            for contender in (*self.contenders[first:], *self.contenders[:first]):
                contender.page.bring_to_front()
                yield prompt, contender

    def warm_up(self) -> None:
        """Long enough to compile the shaders for long prompts too."""
        for prompt, contender in self.turns("Warming up", [self._reading(120)]):
            contender.say(prompt, 4)
            contender.say(self.texts.story(), 4)

    def decode(self, measure: str = "decode") -> None:
        for story, contender in self.turns("Timing decode", self._stories(2 + 2 * self.rounds)):
            contender.new_chat()
            self._note_later(measure, contender, contender.say(story, self.decode_tokens))

    def copy_decode(self) -> None:
        edits = dict(self.texts.file_and_edit(_FILE_TOKENS) for _ in range(self.rounds))
        for file, contender in self.turns("Timing the copying of a file", list(edits)):
            contender.new_chat()
            script = self.texts.reply_ids(edits[file])
            timing = contender.say(f"Add a comment and a log line to this code.\n\n{file}", len(script), script=script)
            if SequenceMatcher(None, timing.text, edits[file], autojunk=False).ratio() < 0.98:  # they trim differently
                raise TabmindError(f"{contender.name} did not give the scripted file, but: {timing.text!r}")
            self._note_later("copy_decode", contender, timing)

    def at_usual_context(self) -> None:
        """Read that many new tokens, then go on from the last of these chats."""
        readings = [self._reading(USUAL_CONTEXT) for _ in range(self.rounds)]
        for text, contender in self.turns(f"Reading {USUAL_CONTEXT:,} tokens", readings):
            contender.new_chat()
            self.note("prefill", contender, contender.say(text, 2).first_token_ms)
        for story, contender in self.turns("Following up with no cache", self._stories(self.rounds)):
            if isinstance(contender, Transformers):
                self.note("followup", contender, contender.first_token_ms_without_cache(story))
        for story, contender in self.turns("Following up", self._stories(2 + self.rounds)):
            timing = contender.say(story, self.decode_tokens)
            self.note("followup_peer_cached", contender, timing.first_token_ms)
            if not isinstance(contender, Transformers):
                self.note("followup", contender, timing.first_token_ms)
            self._note_later(f"decode_{USUAL_CONTEXT}", contender, timing)

    def at_long_context(self) -> None:
        """The history is read with no dispatches, which spoils it. So the replies are scripted, as fresh prose."""
        for text, contender in self.turns(f"Reading {LONG_CONTEXT:,} tokens", [self._reading(LONG_CONTEXT)]):
            contender.new_chat()
            contender.probe("probe.skipDispatches = true")
            contender.say(text, 1)
            contender.probe("probe.skipDispatches = false")
        replies = [self.texts.passage(self.decode_tokens) for _ in range(1 + self.rounds)]
        for reply, contender in self.turns(f"Following up after {LONG_CONTEXT:,} tokens", replies):
            script = self.texts.reply_ids(reply)
            timing = contender.say("Go on.", len(script), script=script)
            self.note(f"followup_peer_cached_{LONG_CONTEXT}", contender, timing.first_token_ms)
            self._note_later(f"decode_{LONG_CONTEXT}", contender, timing)

    def resume(self) -> None:
        """Run it in the chats that `at_usual_context` left."""
        for story, contender in self.turns("Going on after a reload", self._stories(self.rounds)):
            contender.reload()
            contender.wait_for_model()
            self.note("resume", contender, contender.say(story, 2).first_token_ms)

    def warm_load(self) -> None:
        for story, contender in self.turns("Timing warm loads", self._stories(2 + self.rounds)):
            contender.new_chat()
            contender.reload()
            self.note("warm_load", contender, contender.say(story, 1).since_navigation_ms)

    def host_time(self, measure: str, contexts: Sequence[int] = (0,)) -> None:
        """Run it last, as it closes the peers: one at a time, or their bind groups would crash a software GPU."""
        ours, *peers = self.contenders
        for peer in peers:
            replace(self, contenders=(ours, peer))._without_dispatches(measure, contexts)
            peer.page.close()

    def _without_dispatches(self, measure: str, contexts: Sequence[int]) -> None:
        """The logits keep their last real values."""
        for story, contender in self.turns("Timing the host", self._stories(1)):
            contender.new_chat()
            contender.say(story, 3)
            contender.probe("probe.skipDispatches = true")
        for tokens in contexts:
            start = self._reading(tokens) if tokens else ""
            for story, contender in self.turns("Timing the host", self._stories(1 + 3 * self.rounds)):
                contender.new_chat()
                contender.probe("gc()")  # frees dropped bind groups, outside the timing
                timing = contender.say(start + story, _HOST_TOKENS, sample=True)
                self._note_later(f"{measure}_{tokens}" if tokens else measure, contender, timing)

    def _note_later(self, measure: str, contender: Contender, timing: Timing) -> None:
        if timing.later_tokens >= 4:  # a reply may end at once
            self.note(measure, contender, timing.later_ms / timing.later_tokens)
            if contender.name == "tabmind":
                self.passes_per_token[measure].append(timing.later_passes / timing.later_tokens)

    def _stories(self, count: int) -> list[str]:
        return [self.texts.story() for _ in range(count)]

    def _reading(self, tokens: int) -> str:
        return f"{self.texts.passage(tokens - _FRAME_TOKENS)}\n\nSum this up. "
