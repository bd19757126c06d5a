"""Pi3 and Pi3X: for every view at once a point map, a confidence map and a pose, with no view as the reference."""

from dataclasses import dataclass
from typing import Unpack

import torch
from torch import Tensor, nn
from torch.nn import functional

from equiview.errors import InputError
from equiview.pi3.attention import AllViews, SampledViews
from equiview.pi3.blocks import Block
from equiview.pi3.chunks import map_views
from equiview.pi3.conditions import Conditions, Hints
from equiview.pi3.config import PATCH, Config
from equiview.pi3.encoder import Encoder, PatchEmbedding, learnt_tokens
from equiview.pi3.heads import Branch, CameraHead, ConvHead, LinearHead, MetricBranch
from equiview.pi3.positions import REGISTERS, CameraPositions, ImagePositions
from equiview.pi3.ranks import ALONE, Ranks

_POSE_PERIOD = 8  # Poses are injected after decoder blocks 1, 9, 17, ...
_LARGEST_LOG_DEPTH = 15.0


@dataclass(frozen=True, eq=False)
class Prediction:
    """Float32, with OpenCV's axes. A scene has one arbitrary world frame, and one scale: metres from Pi3X."""

    local_points: Tensor  # (B, N, H, W, 3), each view in its own camera's frame
    confidence_logits: Tensor  # (B, N, H, W)
    world_from_camera: Tensor  # (B, N, 4, 4)
    metric: Tensor | None  # (B,): the factor by which Pi3X has brought points and poses to metres

    @property
    def points(self) -> Tensor:
        """The point maps in the world frame, (B, N, H, W, 3)."""
        poses = self.world_from_camera[:, :, None]
        return self.local_points @ poses[..., :3, :3].mT + poses[..., None, :3, 3]

    @property
    def rays(self) -> Tensor:
        """Each pixel's unit direction in its camera's frame, (B, N, H, W, 3)."""
        return functional.normalize(self.local_points / self.local_points[..., 2:], dim=-1)


class Network(nn.Module):
    """A network with random weights, ready to be trained. `load_network` gives one that is ready to be used."""

    image_mean: Tensor
    image_std: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, inner = config, config.after_encoder()
        width, heads = inner.width, inner.heads
        self.head_width = width // heads
        self.sample_keys = False  # Whether attention across views is estimated from some of the keys.
        self.register_buffer("image_mean", torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1))
        self.register_buffer("image_std", torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1))
        self.encoder = Encoder(config)
        self.narrow = nn.Identity() if width == config.width else nn.Linear(config.width, width)
        self.register_token = learnt_tokens(1, 1, REGISTERS, width, spread=1e-6)
        self.decoder = nn.ModuleList(Block(width, heads, 0.01, qk_norm=True) for _ in range(config.decoder_depth))
        dense_head = ConvHead if config.extended else LinearHead
        self.point_decoder, self.point_head = Branch(inner, width), dense_head(width, (2, 1))
        self.conf_decoder, self.conf_head = Branch(inner, width), dense_head(width, (1,))
        self.camera_decoder, self.camera_head = Branch(inner, width // 2), CameraHead(width // 2)
        if config.extended:
            self.metric_token = learnt_tokens(1, 1, 2 * width)
            self.metric_decoder, self.metric_head = MetricBranch(inner), nn.Linear(width // 2, 1)
            self.ray_embed = PatchEmbedding(2, config.width)
            self.depth_encoder, self.depth_emb = Encoder(config, channels=2), learnt_tokens(1, 1, config.width)
            self.pose_inject_blk = nn.ModuleList(
                Block(width, heads, 0.01, qk_norm=True, parallel=True)
                for _ in range(1, config.decoder_depth, _POSE_PERIOD)
            )

    @property
    def device(self) -> torch.device:
        return self.image_mean.device

    def forward(self, images: Tensor, *, ranks: Ranks = ALONE, **hints: Unpack[Hints]) -> Prediction:
        """Predict for images (B, N, 3, H, W) in [0, 1]. All `ranks` pass the same input and get the whole result."""
        images = _checked(images)
        scenes, views, _, height, width = images.shape
        conditions = self._conditions((scenes, views, height, width), hints)
        return self._decode(self.encode(images[:, ranks.share(views)]), conditions, ranks)

    def encode(self, images: Tensor) -> Tensor:
        """Tokens (B, N, rows, columns, C). A view's depend on its image alone, so they serve in any subset."""
        images = _checked(images).to(self.device, torch.float32)
        tokens = self.encoder((images - self.image_mean) / self.image_std)
        return tokens.unflatten(2, (images.shape[3] // PATCH, images.shape[4] // PATCH))

    def decode(self, tokens: Tensor, *, ranks: Ranks = ALONE, **hints: Unpack[Hints]) -> Prediction:
        """Predict for any selection of views from `encode`, such as `tokens[:, window]`."""
        scenes, views, rows, columns, _ = tokens.shape
        conditions = self._conditions((scenes, views, PATCH * rows, PATCH * columns), hints)
        return self._decode(tokens[:, ranks.share(views)].to(self.device, torch.float32), conditions, ranks)

    def _conditions(self, shape: tuple[int, int, int, int], hints: Hints) -> Conditions:
        conditions = Conditions.check(shape, **hints)
        if conditions and not self.config.extended:
            raise InputError("only Pi3X takes intrinsics, rays, depths or poses")
        return conditions

    def _decode(self, tokens: Tensor, conditions: Conditions, ranks: Ranks) -> Prediction:
        """The prediction for all views, from the tokens of this rank's share."""
        views, (rows, columns) = conditions.pose_mask.shape[1], tokens.shape[2:4]
        positions = ImagePositions(rows, columns, self.head_width, self.device)
        across = SampledViews(views, ranks, rows, columns) if self.sample_keys else AllViews(views, ranks)

        x = self.narrow(self._add_rays_and_depth(tokens.flatten(2, 3), conditions, ranks.share(views))).float()
        x = torch.cat([self.register_token.expand(*x.shape[:2], -1, -1), x], 2)
        for index in range(0, len(self.decoder), 2):
            within = self.decoder[index](x, positions)
            x = self.decoder[index + 1](within, positions, across)
            if index % _POSE_PERIOD == 0 and conditions.pose_mask.any():
                x = self._add_poses(self.pose_inject_blk[index // _POSE_PERIOD], x, conditions, ranks)
        features = torch.cat([within, x], -1)
        del tokens, within, x

        point_maps = self._dense(self.point_head, self.point_decoder(features, positions), rows)
        logits = self._dense(self.conf_head, self.conf_decoder(features, positions), rows)[..., 0]
        camera_tokens = self.camera_decoder(features, positions)
        with torch.autocast(self.device.type, enabled=False):
            rotations, centres = self.camera_head(camera_tokens)
        log_depth, metric = point_maps[..., 2:], None
        if self.config.extended:
            metric = self._metric(ranks.gather(self.metric_decoder.projects_y(features), views), positions)
            log_depth = log_depth.clamp_max(_LARGEST_LOG_DEPTH) + metric.log().view(-1, 1, 1, 1, 1)
            centres = centres * metric.view(-1, 1, 1)
        local_points = functional.pad(point_maps[..., :2], (0, 1), value=1.0) * log_depth.exp()
        last_row = centres.new_tensor([0, 0, 0, 1]).expand(*centres.shape[:2], 1, 4)
        poses = torch.cat([torch.cat([rotations, centres[..., None]], -1), last_row], -2)
        return Prediction(
            ranks.gather(local_points, views), ranks.gather(logits, views), ranks.gather(poses, views), metric
        )

    def _add_rays_and_depth(self, patches: Tensor, conditions: Conditions, share: slice) -> Tensor:
        """Only views that have a hint are embedded."""
        here = torch.zeros_like(conditions.ray_mask)
        here[:, share] = True

        def add(x: Tensor, chosen: Tensor, embedded: Tensor) -> Tensor:
            return x.index_put((chosen[:, share].to(self.device),), embedded[0].float(), accumulate=True)

        if (chosen := here & conditions.ray_mask).any():
            patches = add(patches, chosen, self.ray_embed(conditions.ray_maps(chosen).to(self.device)))
        if (chosen := here & conditions.depth_mask).any():
            embedded = self.depth_encoder(conditions.depth_maps(chosen).to(self.device))
            patches = add(patches, chosen, embedded + self.depth_emb)
        return patches

    def _add_poses(self, block: nn.Module, x: Tensor, conditions: Conditions, ranks: Ranks) -> Tensor:
        """The patches of each scene's posed views attend to each other, knowing their relative poses."""
        views, (height, width) = conditions.pose_mask.shape[1], conditions.size
        channels = self.head_width
        x = ranks.gather(x, views).clone()
        for scene, poses in enumerate(conditions.poses):
            if count := len(poses):
                posed, share = conditions.pose_mask[scene].nonzero()[:, 0].to(self.device), ranks.share(count)
                positions = CameraPositions.at(poses[share], height // PATCH, width // PATCH, channels, self.device)
                updated = block(x[scene, posed[share], REGISTERS:][None], positions, AllViews(count, ranks))
                x[scene, posed, REGISTERS:] = ranks.gather(updated, count)[0]
        return x[:, ranks.share(views)]

    def _dense(self, head: nn.Module, tokens: Tensor, rows: int) -> Tensor:
        """Patch tokens (B, N, P, C) to maps (B, N, H, W, outputs)."""

        def maps_of(views: slice) -> Tensor:
            maps = head(tokens[:, views].flatten(0, 1).unflatten(1, (rows, -1)))
            return maps.permute(0, 2, 3, 1).unflatten(0, (len(tokens), -1))

        with torch.autocast(self.device.type, enabled=False):
            return map_views(maps_of, tokens, to_pixels=True)

    def _metric(self, context: Tensor, positions: ImagePositions) -> Tensor:
        summary = self.metric_decoder(self.metric_token, context, positions)
        with torch.autocast(self.device.type, enabled=False):
            return self.metric_head(summary.float())[:, 0].exp()


def _checked(images: Tensor) -> Tensor:
    images = torch.as_tensor(images)
    if images.ndim != 5 or images.shape[2] != 3 or not images.numel() or any(side % PATCH for side in images.shape[3:]):
        raise InputError(f"images must be (B, N, 3, H, W) with H and W multiples of {PATCH}, not {tuple(images.shape)}")
    if not images.is_floating_point():
        raise InputError(f"images must be floats in [0, 1], not {images.dtype}")
    return images
