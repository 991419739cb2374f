"""Generated cases: a random configuration, taken through random edits and failures, then destroyed.

A case is written out like any other, so one that finds a fault can be copied into `CASES` and cut down.
"""

import itertools
import json
import random

from tests.support.differential.cases import load_case
from tests.support.differential.configurations import BuiltIn, Call, Module, Remote, Resource

_EDITED_STAGES = 4
_DEEPEST_MODULE = 2
_REPETITIONS = (None, None, None, None, 0, 1, 2, 2, ["x"], ["x", "y"], ["y", "z"])


def generate_case(seed, folder):
    history = _History(random.Random(seed))
    stages = [history.create, *[history.edit] * _EDITED_STAGES, history.destroy]
    for number, stage in enumerate(stages, start=1):
        settings = stage()
        toml = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        for name, text in (history.root.files() | {"stage.toml": toml}).items():
            file = folder / str(number) / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
    return load_case(folder)


class _History:
    """Each stage changes `root` and returns its settings. Each edit returns the block that it touched."""

    def __init__(self, chance):
        self.root = Module()
        self._chance = chance
        self._numbers = itertools.count(1)
        self._to_replace = []

    def create(self):
        for _ in range(self._chance.randint(4, 6)):
            self._add(self.root)
        return self._failures(0.2, self._objects())

    def edit(self):
        edits = [self._add, self._remove, self._update, self._replace, self._toggle, self._repeat, self._relink]
        before = self._objects()
        self._to_replace = []
        touched = set()
        for edit in self._chance.choices(edits, weights=[2, 2, 2, 4, 2, 2, 2], k=self._chance.randint(2, 4)):
            module = self._chance.choice([self.root, *self.root.modules()])
            touched.add(edit(module) if module.blocks else self._add(module))

        # Planned in parallel, instances with `replace_triggered_by` race to append to the list of replacements.
        plan = ["-parallelism=1"]
        plan += [
            f"-replace={address}"
            for block, address, _ in self.root.instances()
            if block in self._to_replace and self._happens(0.8)
        ]
        # A failure shows only where something changes.
        after = self._objects()
        likely = {
            name: block
            for name, block in (before | after).items()
            if block in touched or touched & block.links.keys() or (name in before) != (name in after)
        }
        return {"plan": plan} | self._failures(0.5, likely)

    def destroy(self):
        return {"plan": ["-destroy"]} | self._failures(0.3, self._objects())

    def _add(self, module):
        number = next(self._numbers)
        if module.depth < _DEEPEST_MODULE and self._happens(0.25):
            block = Call(name=f"m{number}", module=Module(module.depth + 1))
            for _ in range(self._chance.randint(1, 3)):
                self._add(block.module)
        elif self._happens(0.25):
            block = BuiltIn(name=f"t{number}", replaced_by_changes=self._happens(0.5))
        else:
            block = Remote(name=f"r{number}", read_back=self._happens(0.15))
        if isinstance(block, Resource):
            block.create_before_destroy = self._happens(0.25)
        block.repetition = self._chance.choice(_REPETITIONS)
        if self._happens(0.6):
            module.exported.append(block)
        self._place(block, module)
        return block

    def _remove(self, module):
        block = self._take_out(module)
        module.exported = [other for other in module.exported if other is not block]
        return block

    def _relink(self, module):
        """Gives a block a new place in the order, which can reverse a dependency that state remembers."""
        block = self._take_out(module)
        self._place(block, module)
        return block

    def _update(self, module):
        block = self._chance.choice(module.blocks)
        block.version += 1
        return block

    def _replace(self, module):
        block = self._some_resource(module)
        self._to_replace.append(block)
        return block

    def _toggle(self, module):
        block = self._some_resource(module)
        block.create_before_destroy = not block.create_before_destroy
        if self._happens(0.5):
            self._to_replace.append(block)
        return block

    def _repeat(self, module):
        block = self._chance.choice(module.blocks)
        block.repetition = self._chance.choice([other for other in _REPETITIONS if other != block.repetition])
        return block

    def _some_resource(self, module):
        block = self._chance.choice(module.blocks) if module.blocks else self._add(module)
        return block if isinstance(block, Resource) else self._some_resource(block.module)

    def _take_out(self, module):
        block = module.blocks.pop(self._chance.randrange(len(module.blocks)))
        block.links.clear()
        for other in module.blocks:
            other.links.pop(block, None)
        return block

    def _place(self, block, module):
        """Links run only from later blocks to earlier ones, so the configuration has no cycle."""
        position = self._chance.randint(0, len(module.blocks))
        pairs = [(block, earlier) for earlier in module.blocks[:position]]
        pairs += [(later, block) for later in module.blocks[position:]]
        for later, earlier in pairs:
            if self._happens(0.45):
                ways = [way for way in earlier.ways if way != "trigger" or isinstance(later, Resource)]
                later.links[earlier] = self._chance.choice(ways)
        block.reads_input = module.depth > 0 and self._happens(0.6)
        module.blocks.insert(position, block)

    def _objects(self):
        return {name: block for block, _, name in self.root.instances() if isinstance(block, Remote)}

    def _failures(self, probability, objects):
        refused = []
        if objects and self._happens(probability):
            name = self._chance.choice(list(objects))
            # Sparing the destroy or the create lets a replacement fail halfway.
            spared = self._chance.choice(["create", "destroy", None])
            refused = [f"{action} {name}" for action in ("create", "update", "destroy") if action != spared]
        return {"fail": refused, "may_fail": True}

    def _happens(self, probability):
        return self._chance.random() < probability
