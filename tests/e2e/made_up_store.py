"""Made-up recordings with waits, methods and the user's own code."""

from made_up import INTERPRETED, JIT, KERNEL, MS, Frame, MadeUp, message


class Detailed(MadeUp):
    def __init__(self, wall=False):
        super().__init__()
        self.facts |= {"wall": wall, "marks_waits": wall}

    def wait(self, stack, count):
        """As `sample`, but off the CPU."""
        ids = tuple(map(self.frame_id, stack.split() if isinstance(stack, str) else stack))
        self.sample(stack, 0)
        for _ in range(count):
            self.packet(
                (8, self.now), (66, message((2, 1), (3, 1), (4, self.stacks[ids]), (1000, 1)))
            )
            self.now += MS
        return self

    def in_module(self, path, name, tier=0):
        """A frame of generated code, for `sample`."""
        frame = Frame(name, JIT, tier=tier)
        id = self.frames[frame] = len(self.frames) + 1
        module = [(17, message((1, id + 1), (2, path))), (19, message((1, id + 1), (7, id + 1)))]
        place = message((1, id), (2, id), (3, id + 1), (4, id), (7, JIT), (1000, tier))
        self.packet((12, message(*module, (5, message((1, id), (2, name))), (6, place))))
        return frame

    def method(self, name, parameters, file="/src/shapes.jl"):
        """A frame for `sample`."""
        frame = Frame(name, JIT, None, len(self.frames) + 1)
        id = self.frame_id(frame)
        line = message((1, name), (2, file), (3, frame.line), (1002, parameters))
        self.packet((61, message((3, message((1, id), (2, line))), (1000, 1))))
        return frame


def store(folder):
    """The user's `load` parses (400 samples) and collects (300); `main` reads (200); 100 idle."""
    app, library = folder / "app.py", "/usr/lib/python3.11/json/decoder.py"
    app.write_text("def main():\n  load()\n# a line that no sample has\n  rows = parse('<b>')\n")
    main, load = Frame("main", INTERPRETED, str(app), 2), Frame("load", INTERPRETED, str(app), 4)
    parse, idle = (Frame(name, INTERPRETED, library, 1) for name in ("parse", "idle"))
    made = MadeUp().sample([main, load, parse], 400)
    made.sample([main, load, parse, Frame("[garbage collector]")], 300)
    return made.sample([main, Frame("read", KERNEL)], 200).sample([idle], 100, tid=2)
