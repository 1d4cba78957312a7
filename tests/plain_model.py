"""The paper's model and loss in standard layers, with no regard for speed: the oracle of the fast ones."""

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy, mse_loss


class Gate(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.linear = nn.Linear(channels, channels)

    def forward(self, x):
        return self.linear(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2) * torch.sigmoid(x)


class PlainCRNN(nn.Module):
    def __init__(
        self, mel_pooling, classes=10, pool=nn.AvgPool2d, filters=(16, 32, 64, 128, 128, 128, 128), units=128
    ):
        super().__init__()
        self.blocks = nn.Sequential()
        for number, (inputs, outputs) in enumerate(zip((1, *filters), filters, strict=False)):
            self.blocks.append(
                nn.Sequential(
                    nn.Conv2d(inputs, outputs, 3, padding=1),
                    nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.99),
                    Gate(outputs),
                    nn.Dropout(0.5),
                    pool((2 if number < 2 else 1, mel_pooling[number])),
                )
            )
        self.gru = nn.GRU(filters[-1], units, 2, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(0.5)
        self.frames = nn.Linear(2 * units, classes)
        self.attention = nn.Linear(2 * units, classes)

    def forward(self, standardised):
        convolved = self.blocks(standardised.unsqueeze(1)).squeeze(-1).permute(0, 2, 1)
        hidden = self.dropout(self.gru(convolved)[0])
        frame_scores = torch.sigmoid(self.frames(hidden))
        weights = torch.softmax(self.attention(hidden), dim=-1).clamp(1e-7, 1)
        return frame_scores, (frame_scores * weights).sum(1) / weights.sum(1)


def plain_input(decibels, mean, deviation):
    floored = torch.stack([clip.clamp(min=clip.max() - 80) for clip in decibels])
    return (floored - mean) / deviation


def plain_loss(student, teacher, tags, frame_labels, consistency_weight):
    (frames, clips), (teacher_frames, teacher_clips) = student, teacher
    return (
        binary_cross_entropy(clips[: len(tags)], tags)
        + binary_cross_entropy(frames[-len(frame_labels) :], frame_labels)
        + consistency_weight
        * (mse_loss(frames, teacher_frames.detach()) + mse_loss(clips, teacher_clips.detach()))
    )
