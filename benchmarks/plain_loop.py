"""The yardstick: OpenCV and a ResNet18 in torch eager, one frame at a time. Prints its loop's frames per second."""

import sys
import time

import cv2
import torch
import torchvision

if __name__ == "__main__":
    model, capture = torchvision.models.resnet18(num_classes=4).eval(), cv2.VideoCapture(sys.argv[1])
    count, began = 0, time.perf_counter()
    with torch.inference_mode():
        while count < 600 and (read := capture.read())[0]:
            image = cv2.resize(cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB), (224, 224))
            model((torch.from_numpy(image).permute(2, 0, 1)[None].contiguous() / 255 - 0.45) / 0.225).softmax(1)
            count += 1
    print(count / (time.perf_counter() - began))
