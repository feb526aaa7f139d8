from tabmind.workspace.workspace import Workspace


class MemoryStorage:
    def __init__(self, files=None):
        self.areas = {"files": dict(files or {}), "undo": {}}

    async def sizes(self, area):
        return {key: len(content) for key, content in self.areas[area].items()}

    async def get(self, area, key):
        return self.areas[area].get(key)

    async def put(self, entries):
        for area, key, content in entries:
            self.areas[area].pop(key, None)
            if content is not None:
                self.areas[area][key] = content


def workspace_with(files=None):
    storage = MemoryStorage(files)
    return Workspace(storage), storage.areas["files"]
