"""Prints U: the seconds that DKT would train for on ASSISTments 2009 in the shape of pyKT's default."""

import statistics
import time


def estimate() -> float:
    import torch
    from torch import nn

    skills, size, learners, steps = 110, 200, 256, 199
    embedding, lstm = nn.Embedding(2 * skills, size), nn.LSTM(size, size, batch_first=True)
    output = nn.Sequential(nn.Dropout(0.1), nn.Linear(size, skills), nn.Sigmoid())
    optimizer = torch.optim.Adam(nn.ModuleList([embedding, lstm, output]).parameters())
    times = []
    for _ in range(6):
        skill, correct = (torch.randint(high, (learners, steps + 1)) for high in (skills, 2))
        started = time.perf_counter()
        every_skill = output(lstm(embedding((skill + skills * correct)[:, :-1]))[0])
        asked = (every_skill * nn.functional.one_hot(skill[:, 1:], skills)).sum(-1)
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy(asked, correct[:, 1:].float()).backward()
        optimizer.step()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:]) * 12 * 24  # the first batch only warms up


if __name__ == "__main__":
    print(estimate())
