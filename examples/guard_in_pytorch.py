"""Use the built-in guard as the first layer of a PyTorch model, before its normalization."""

import torch

import gcart_jax


class Guard(torch.nn.Module):
    """Enhances NCHW floats in [0, 1]. It is not differentiable."""

    def __init__(self, method: str = "guard") -> None:
        super().__init__()
        self.enhancer = gcart_jax.load_enhancer(method)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        pixels = images.detach().permute(0, 2, 3, 1).float().cpu().numpy()
        enhanced = self.enhancer.enhance(pixels)
        return torch.from_numpy(enhanced).permute(0, 3, 1, 2).to(images)


if __name__ == "__main__":
    import timm
    from torchvision.transforms import Normalize

    network = timm.create_model("resnet18.a1_in1k", pretrained=True)
    normalize = Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
    model = torch.nn.Sequential(Guard(), normalize, network).eval()
    print(model(0.05 * torch.rand(2, 3, 224, 224)).argmax(1))
