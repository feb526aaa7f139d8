"""The sandbox as a test uses it, and a host that tells whether anything reached it."""

from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from support.servers import threaded

IMPORT = """(name => import(new URL(`../sandbox/${name}.js`, document.querySelector("script[type=module]").src)))"""

_RUN = f"""async ([jobs, files, stopAfter]) => {{
  const {{run}} = await {IMPORT}("sandbox");
  const signal = stopAfter === null ? undefined : AbortSignal.timeout(stopAfter * 1000);
  const given = new Map(Object.entries(files).map(([path, text]) => [path, new TextEncoder().encode(text)]));
  const results = await Promise.all(jobs.map(job => run(job, given, signal)));
  const decoded = ([path, bytes]) => [path, new TextDecoder().decode(bytes)];
  return results.map(result => ({{...result, written: Object.fromEntries([...result.written].map(decoded))}}));
}}"""

# Stands for code that has broken out of Python or bash: any JavaScript, in the sandbox's worker.
_ESCAPED = f"""async source => {{
  const [{{Cell}}, {{fetchKit}}] = await Promise.all(["cell", "supplies"].map({IMPORT}));
  const modules = new Map([["serve.js", `export function start() {{}}; export const serve = ${{source}}`]]);
  const cell = new Cell({{...await fetchKit("shell"), modules}});
  const given = new Map([["given", new Uint8Array()]]);
  const {{needs, ...result}} = await cell.run({{kind: "bash", seconds: 1}}, given, {{}}, new AbortController().signal);
  return {{...result, written: Object.fromEntries([...result.written].map(([path, bytes]) => [path, bytes.length]))}};
}}"""


@dataclass
class Result:
    output: str
    error: str | None
    written: dict
    deleted: list


class Sandbox:
    def __init__(self, page):
        self.page = page

    def together(self, jobs, files=None, stop_after=None):
        return [Result(**result) for result in self.page.evaluate(_RUN, [jobs, files or {}, stop_after])]

    def run(self, kind, files=None, stop_after=None, **job):
        return self.together([{"kind": kind, **job}], files, stop_after)[0]

    def python(self, code, files=None, **options):
        return self.run("python", files, code=code, **options)

    def bash(self, command, files=None, **options):
        return self.run("bash", files, command=command, **options)

    def escaped(self, serve):
        """`serve` is the source of a function that is given the line to the page."""
        return Result(**self.page.evaluate(_ESCAPED, serve))


@contextmanager
def witness():
    """Yields its URL and the paths asked of it. It allows every use, so only the browser can refuse."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/javascript")
            self.send_header("Access-Control-Allow-Origin", "*")
            self.send_header("Cross-Origin-Resource-Policy", "cross-origin")
            self.end_headers()

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with threaded(Handler) as url:
        yield url, paths
