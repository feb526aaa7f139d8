"""Drives the worker by its commands, which is far quicker than the page's controls, and lets a test break it."""

from pathlib import Path

FAULTS = Path(__file__).with_name("faults.js").read_text(encoding="utf-8")

_REMOTE = """async () => {
  const mind = await import(new URL("mind.js", document.querySelector("script[type=module]").src));
  let hear = () => {};
  const types = "Choices ChoreFailed Loading Loaded Unloaded GenerationStart PrefillProgress TextDelta ThinkingDelta";
  for (const type of `${types} GenerationEnd ToolCallExecuting RunEnd ReplyFailed`.split(" ")) {
    mind.on(type, (notice) => hear(notice));
  }
  window.remote = ({type, fields, until, stop}) => new Promise((resolve) => {
    const heard = [];
    let timer;
    hear = (notice) => {
      heard.push(notice);
      if (notice.type === stop?.at && !stop.skip--) timer = setTimeout(() => mind.command(stop.command), stop.ms);
      if (!until.includes(notice.type)) return;
      clearTimeout(timer);
      hear = () => {};
      resolve(heard);
    };
    mind.command(type, fields);
    if (type === "delete") mind.command("list", {wishes: {}});
  });
}"""


class Remote:
    def __init__(self, app):
        self.app = app
        app.page.locator("#picker:visible, #backend:visible, #remark:not(:empty)").first.wait_for()
        app.page.evaluate(_REMOTE)
        app.in_worker(FAULTS)

    def command(self, name, until, stop=None, **fields):
        """Its notices, up to one of a type in `until`."""
        return self.app.page.evaluate("c => remote(c)", {"type": name, "fields": fields, "until": until, "stop": stop})

    def load(self, model, stop=None, **wishes):
        return self.command("load", ["Loaded", "Unloaded"], stop, model=model, wishes=wishes)[-1]

    def delete(self, model):
        return self.command("delete", ["Choices", "ChoreFailed"], model=model)[-1]

    def reply(self, question, stop=None, *, tools=False, conversation="", max_tokens=4):
        return self.command(
            "reply",
            ["RunEnd", "ReplyFailed"],
            stop,
            messages=[{"role": "user", "content": question}],
            sampling={"temperature": 0, "max_tokens": max_tokens},
            options={},
            form={"kind": "", "text": ""},
            system_prompt=None,
            tools={"source": "", "servers": []} if tools else None,
            conversation=conversation,
        )

    def answer(self, question, **options):
        notices = self.reply(question, **options)
        assert notices[-1]["type"] == "RunEnd", notices[-1]
        return [notice["message"]["content"] for notice in notices if notice["type"] == "GenerationEnd"][-1]
