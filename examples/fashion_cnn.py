"""Train a small convolutional network on all of Fashion-MNIST, and save it.

It is plain PyTorch and torchvision. To run it on tinytorch: python start.py run examples/fashion_cnn.py
The first run downloads 30 MB into ./data. The weights go to ./fashion_cnn.pt.
"""

import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

EPOCHS = 1
torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"

prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.286,), (0.353,))])
train_set = datasets.FashionMNIST("data", train=True, download=True, transform=prepare)
test_set = datasets.FashionMNIST("data", train=False, download=True, transform=prepare)
loader = DataLoader(train_set, batch_size=128, shuffle=True)

# A stride of 2 halves the picture as pooling would, for a quarter of the work.
model = nn.Sequential(
    nn.Conv2d(1, 16, kernel_size=4, stride=2, padding=1),
    nn.ReLU(),
    nn.Conv2d(16, 32, kernel_size=3, stride=2, padding=1),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(32 * 7 * 7, 64),
    nn.BatchNorm1d(64),
    nn.ReLU(),
    nn.Linear(64, 10),
).to(device)
loss_function = nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters())
scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=EPOCHS * len(loader))

for epoch in range(1, EPOCHS + 1):
    total = 0.0
    for x, y in loader:
        optimizer.zero_grad()
        loss = loss_function(model(x.to(device)), y.to(device))
        loss.backward()
        optimizer.step()
        scheduler.step()
        total += loss.item()
    print(f"epoch {epoch}  mean loss {total / len(loader):.3f}")

model.eval()
with torch.no_grad():
    predictions = torch.cat([model(x.to(device)).argmax(dim=1).cpu() for x, _ in DataLoader(test_set, 500)])
print(f"test accuracy {(predictions == test_set.targets).float().mean().item():.4f}")
torch.save(model.state_dict(), "fashion_cnn.pt")
