"""Runs that were stopped part of the way through a schedule, as earlier releases stored them.

`write` made `fixtures/runs-v1.pkl.gz` under release 62016d4, and `runs-v2.pkl.gz` under f1e2793. Each run has
its checkpoint, its pickled scheduler, and the numbers with which that release went on.
"""

import gzip
import io
import pickle


def start(torch, recipe, schedule):
    groups = [{"params": torch.ones(2, requires_grad=True), "lr": rate} for rate in (0.1, 0.03)]
    optimizer = eval(recipe, {**vars(torch.optim), "p": groups})
    return eval(schedule, {**vars(torch.optim.lr_scheduler), "o": optimizer})


def weights(scheduler):
    return [group["params"][0] for group in scheduler.optimizer.param_groups]


def advance(scheduler, steps):
    found = []
    for _ in range(steps):
        for weight in weights(scheduler):
            weight.grad = weight.detach().cos()
        scheduler.optimizer.step()
        scheduler.step(*[1.0] * ("Plateau" in type(scheduler).__name__))
        found += [*scheduler.get_last_lr(), *(weight[0].item() for weight in weights(scheduler))]
    return found


def save(torch, scheduler):
    state = {"optimizer": scheduler.optimizer.state_dict(), "scheduler": scheduler.state_dict()}
    torch.save(state | {"weights": weights(scheduler)}, file := io.BytesIO())
    return file.getvalue()


def resume(torch, recipe, schedule, checkpoint, order=("optimizer", "scheduler")):
    scheduler, state = start(torch, recipe, schedule), torch.load(io.BytesIO(checkpoint))
    for weight, saved in zip(weights(scheduler), state["weights"]):
        weight.data = saved.data
    for name in order:
        (scheduler if name == "scheduler" else scheduler.optimizer).load_state_dict(state[name])
    return scheduler


def write(torch, path, pairs):
    runs = {}
    for recipe, schedule in pairs:
        advance(scheduler := start(torch, recipe, schedule), 4)
        pickled = None if "lambda" in schedule else pickle.dumps(scheduler, 4)
        runs[recipe, schedule] = save(torch, scheduler), pickled, advance(scheduler, 7)
    path.write_bytes(gzip.compress(pickle.dumps(runs, 4), mtime=0))
