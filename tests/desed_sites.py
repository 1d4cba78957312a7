"""A stand-in for DESED: loopback sites to download it from, and copies as users have them.

    desed = StandIn(folder, clips=12)
    with desed.serve() as config:  # overrides that point the workflow at the sites
        ...
    config = desed.copy(root)  # overrides that point it at a copy, and at no site

Names and labels are the real ones if MRSED_TEST_DATA is set. The audio has nothing to do with them.
"""

import hashlib
import io
import json
import os
import socket
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, zip_longest
from pathlib import Path
from urllib.parse import urlsplit

import av
import numpy as np
import soundfile

from mrsed.corpora.desed.layout import CLASS_NAMES

SIZES = {"weak": 1578, "unlabelled": 14412, "strong": 2584, "validation": 1168, "evaluation": 692}
LISTS = {
    "weak": "train/weak.tsv",
    "unlabelled": "train/unlabel_in_domain.tsv",
    "validation": "validation/validation.tsv",
    "evaluation": "eval/public.tsv",
}
EVENTS_HEADER = "filename\tonset\toffset\tevent_label"
SINS = {f"DevNode1_ex{n}_1.wav": "other" if n % 2 else "cooking" for n in range(4)}
BACKGROUNDS = [name for name, kind in SINS.items() if kind == "other"]
FOREGROUNDS = [f"{folder}/56380_4.wav" for folder in (*CLASS_NAMES, "Frying_nOff")]
OCCURRENCES = json.dumps(
    {
        name: {"proba": 0.1, "co-occurences": {"max_events": 2, "classes": ["Speech"], "probas": [1]}}
        for name in CLASS_NAMES
    }
).encode()
GONE = "Video unavailable. This video is no longer available"
NOT_A_BOT = "Sign in to confirm you're not a bot"
THROTTLED = "Video unavailable. This content isn't available, try again later."


def sound(seconds, rate, seed=0):
    """A pulsing tone over noise."""
    time = np.arange(round(seconds * rate)) / rate
    tone = np.sin(2 * np.pi * (300 + 150 * seed) * time) * (time % 1.5 < 0.8)
    return (0.2 * tone + np.random.default_rng(seed).normal(0, 0.01, len(time))).astype(np.float32)


def wav(seconds, rate=16_000, channels=1, seed=0):
    file = io.BytesIO()
    soundfile.write(file, np.tile(sound(seconds, rate, seed)[:, None], channels), rate, format="WAV")
    return file.getvalue()


def encoded(samples, container_format="webm", codec="libopus"):
    """A sound track at 48 kHz. A WebM has seek points 10 s apart, as on YouTube."""
    file = io.BytesIO()
    with av.open(file, "w", format=container_format, options={"cluster_time_limit": "10000"}) as container:
        stream = container.add_stream(codec, 48_000, {"compression_level": "0"}, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = 48_000, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def tar_gz(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as tar:
        for name, content in members.items():
            # As macOS packs them.
            for path, data in ((name, content), (str(Path(name).with_name(f"._{Path(name).name}")), b"junk")):
                member = tarfile.TarInfo(path)
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
    return file.getvalue()


def sins_zip(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"DCASE2018-task5-dev/{name}", content)
    return file.getvalue()


def scene_events(number):
    """The onset and source of each 2 s event of a synthetic clip."""
    return [(1.0 + 4 * k, FOREGROUNDS[(number + 5 * k) % len(FOREGROUNDS)]) for k in range(2)]


def jams(number):
    background = ("background", f"sins/{BACKGROUNDS[number % 2]}", 0, 10, 0, None)
    events = [
        ("foreground", source, onset, 2, 20, number % 5 - 1.5) for onset, source in scene_events(number)
    ]
    data = [
        {
            "value": {
                "role": role,
                "label": source.split("/")[0],
                "source_file": f"/elsewhere/soundbank/{role}/{source}",
                "source_time": 0,
                "event_time": onset,
                "event_duration": seconds,
                "snr": snr,
                "pitch_shift": pitch,
                "time_stretch": None,
            }
        }
        for role, source, onset, seconds, snr, pitch in [background, *events]
    ]
    scaper = {"duration": 10, "ref_db": -55, "fade_in_len": 0.01, "fade_out_len": 0.01, "reverb": None}
    annotation = {"namespace": "scaper", "data": data, "sandbox": {"scaper": scaper}}
    return json.dumps({"annotations": [annotation]}).encode()


def invented_list(split):
    header = {"weak": "filename\tevent_labels", "unlabelled": "filename"}.get(split, EVENTS_HEADER)
    lines = [header]
    for n in range(SIZES[split]):
        video, first, second = f"-{split[:2]}_{n:07}", CLASS_NAMES[n % 10], CLASS_NAMES[(n + 1) % 10]
        name = f"{video}_0_10.wav" if split == "evaluation" else f"Y{video}_0.000_10.000.wav"
        events = [f"0.500\t2.000\t{first}", f"4.000\t9.000\t{first}", f"5.000\t6.000\t{second}"]
        cells = {"weak": [f"{first},{second}"], "unlabelled": [""]}.get(split, events)
        lines += [f"{name}\t{cell}".strip() for cell in cells]
    return "\n".join(lines) + "\n"


def end_of(name):
    return float(name.removesuffix(".wav").rsplit("_", 1)[1])


def subset(text, count):
    """Each class in turn gives a clip, taking those early in their video, which are cheap to cut."""
    header, *rows = text.splitlines()
    by_class = {}
    for cells in sorted((row.split("\t") for row in rows), key=lambda cells: end_of(cells[0])):
        by_class.setdefault(cells[-1].split(",")[0] if cells[1:] else "", []).append(cells[0])
    in_turn = filter(None, chain(*zip_longest(*by_class.values())))
    kept = set(list(dict.fromkeys(in_turn))[:count])
    return "\n".join([header, *(row for row in rows if row.split("\t")[0] in kept)]) + "\n"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@contextmanager
def closed_port():
    """The address of a loopback port that refuses connections."""
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", reason=None, sent=None, **headers):
        self.send_response(status, reason)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body[:sent])

    def do_HEAD(self):
        self.reply(200)

    def do_GET(self):
        desed, url = self.server.desed, urlsplit(self.path)
        desed.requests.append((self.path, self.headers))
        if url.path == "/watch":
            if refusal := desed.refuse(url.query.removeprefix("v=")):
                return self.reply(404, reason=refusal)  # yt-dlp quotes the reason in its error
            return self.reply(200, desed.track, Content_Type="audio/webm", Set_Cookie="visit=refreshed")
        if (body := desed.files.get(url.path)) is None:
            return self.reply(404)
        fault = desed.fault(url.path)
        if fault == "busy":
            return self.reply(429, b"<html>Too many requests</html>", Retry_After=desed.retry_after)
        if fault == "cut":
            return self.reply(200, body, sent=len(body) // 2)
        if fault == "corrupt":
            return self.reply(200, body[::-1])
        if fault == "no range" or ("Range" not in self.headers and fault != "drops"):
            return self.reply(200, body)
        start = int(self.headers.get("Range", "0").removeprefix("bytes=").rstrip("-"))
        if start >= len(body):
            return self.reply(416)
        sent = len(body) * 3 // 100 if fault == "drops" else None
        return self.reply(
            206, body[start:], sent=sent, Content_Range=f"bytes {start}-{len(body) - 1}/{len(body)}"
        )


class _Server(ThreadingHTTPServer):
    def handle_error(self, *_):
        """yt-dlp hangs up once it has seen a file's first bytes."""


class StandIn:
    """`clips` is the most in a split: one number, one for each split, or None for all 20,434."""

    def __init__(self, folder, clips=None):
        self.folder = Path(folder)
        counts = clips if isinstance(clips, dict) else dict.fromkeys(SIZES, clips or max(SIZES.values()))
        self.lists, self.names = {}, {}
        for split, name in LISTS.items():
            if data := os.environ.get("MRSED_TEST_DATA"):
                text = Path(data, "desed/metadata", Path(name).name).read_text()
            else:
                text = invented_list(split)
            self.lists[split] = (
                subset(text, counts[split]) if counts[split] < SIZES[split] else text
            ).encode()
            rows = self.lists[split].decode().splitlines()[1:]
            self.names[split] = sorted({row.split("\t")[0] for row in rows})
        self.scenes = range(min(counts["strong"], SIZES["strong"]))
        self.names["strong"] = [f"{number:02}.wav" for number in self.scenes]
        self.requests = []  # the path and headers of each GET
        self.retry_after = 0
        self.refuse = lambda video: None  # or the site's message
        self.fault = lambda path: None  # or "busy", "cut", "corrupt", "no range", "drops"

    @cached_property
    def track(self):
        """Every video's sound."""
        names = chain(*(self.names[split] for split in ("weak", "unlabelled", "validation")))
        return self.track_of(max(map(end_of, names)))

    @staticmethod
    def track_of(seconds):
        return encoded(sound(seconds, 48_000))

    @cached_property
    def real_strong(self):
        """A list of real strongly labelled clips which, like the published one, repeats a validation clip."""
        names = [*(f"Yreal_{n:06}_0.000_10.000.wav" for n in range(3)), self.names["validation"][0]]
        return "\n".join([EVENTS_HEADER, *(f"{name}\t1.000\t2.000\tCat" for name in names), ""]).encode()

    @cached_property
    def soundbank(self):
        foregrounds = {f"foreground/{name}": wav(2, seed=seed) for seed, name in enumerate(FOREGROUNDS)}
        return foregrounds | {f"background/sins/{name}": wav(10, channels=4, seed=20) for name in BACKGROUNDS}

    @cached_property
    def files(self):
        """What Zenodo and the git host serve, by path."""
        clip, scene = wav(10), wav(10, channels=4, seed=20)
        evaluation = {f"audio/eval/public/{name}": clip for name in self.names["evaluation"]}
        scenes = {f"audio/train/synthetic20/soundscapes/{n:02}.jams": jams(n) for n in self.scenes}
        bank = {
            f"synthetic/audio/train/soundbank/{name}": self.soundbank[name]
            for name in self.soundbank
            if "fore" in name
        }
        index = "".join(f"audio/{name}\t{kind}\ts1\n" for name, kind in SINS.items())
        records = {
            4560759: {
                "DESED_public_eval.tar.gz": tar_gz(
                    evaluation | {"metadata/eval/public.tsv": self.lists["evaluation"]}
                )
            },
            3713328: {
                "DESED_synth_dcase20_train_jams.tar.gz": tar_gz(scenes),
                "DESED_synth_soundbank.tar.gz": tar_gz(
                    bank | {"synthetic/audio/eval/soundbank/foreground/Dog/1.wav": clip}
                ),
            },
            6444477: {"audioset_strong.tsv": self.real_strong},
            1247102: {"DCASE2018-task5-dev.meta.zip": sins_zip({"meta.txt": index})}
            | {
                f"DCASE2018-task5-dev.audio.{number}.zip": sins_zip(
                    {f"audio/{name}": scene for name in names}
                )
                for number, names in enumerate([list(SINS)[:2], list(SINS)[2:]], 1)
            },
        }
        files = {f"/metadata/{LISTS[split]}": content for split, content in self.lists.items()}
        files["/metadata/event_occurences/event_occurences_train.json"] = OCCURRENCES
        for record, archives in records.items():
            files |= {f"/records/{record}/files/{name}": content for name, content in archives.items()}
            listed = [
                {"key": name, "size": len(content), "checksum": f"md5:{hashlib.md5(content).hexdigest()}"}
                for name, content in archives.items()
            ]
            files[f"/api/records/{record}"] = json.dumps({"files": listed}).encode()
        return files

    def config(self, address, **settings):
        """Overrides with every site at `address`, and no pauses."""
        pauses = dict.fromkeys(["video_seconds", "throttle_seconds", "retry_seconds"], 0)
        corpus = {
            "kind": "desed",
            "sites": dict.fromkeys(["labels", "zenodo", "videos"], address) | pauses,
            "label_sha256": {split: hashlib.sha256(text).hexdigest() for split, text in self.lists.items()},
            "occurrences_sha256": hashlib.sha256(OCCURRENCES).hexdigest(),
        }
        if len(self.names["unlabelled"]) < 1000:
            corpus["shard_clips"] = SIZES["unlabelled"]  # one job a split
        return {"corpora": {"desed": corpus | settings}}

    @contextmanager
    def serve(self, **settings):
        with _Server(("127.0.0.1", 0), _Handler) as server:
            server.desed = self
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            try:
                yield self.config(f"http://127.0.0.1:{server.server_port}", **settings)
            finally:
                server.shutdown()

    def _link_audio(self, folder, names, rate, channels):
        """Hard links to a few files: replace one to change it."""
        folder.mkdir(parents=True, exist_ok=True)
        for number, name in enumerate(names):
            source = self.folder / f"{rate}-{channels}-{number % 4}.wav"
            if not source.exists():
                put(source, wav(10, rate, channels, seed=number % 4))
            (folder / name).hardlink_to(source)

    def copy(self, root, layout="dcase20_task4", **settings):
        """Lay out a whole copy; "DESED_task" has a later synthetic set and no evaluation set."""
        root, later = Path(root), layout == "DESED_task"
        folders = {"weak": "train/weak", "unlabelled": "train/unlabel_in_domain"}
        if later:
            folders["validation"] = "validation/validation"
        else:
            folders |= {"validation": "validation", "evaluation": "eval/public"}
        for split, folder in folders.items():
            put(root / "metadata" / LISTS[split], self.lists[split])
            self._link_audio(root / "audio" / folder, self.names[split], 44_100, 2)
        top, name = (root / "dcase_synth", "synthetic21_train") if later else (root, "synthetic20")
        rows = [
            f"{number:02}.wav\t{onset}\t{onset + 2}\t{source.split('/')[0].removesuffix('_nOff')}\n"
            for number in self.scenes
            for onset, source in scene_events(number)
        ]
        put(top / "metadata/train" / name / "soundscapes.tsv", "".join([EVENTS_HEADER, "\n", *rows]).encode())
        self._link_audio(top / "audio/train" / name / "soundscapes", self.names["strong"], 16_000, 1)
        with closed_port() as address:
            return self.config(address, root=str(root), **settings)
