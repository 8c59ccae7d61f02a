"""The yardstick: Ultralytics' YOLO11n-cls on a video. It is no dependency: pip install ultralytics.

python -m benchmarks.peer FOLDER               makes its torch and ONNX forms, with random weights
python -m benchmarks.peer MODEL VIDEO STRIDE   classifies every STRIDE-th frame
"""

import os
import sys

if __name__ == "__main__":
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", ORT_DISABLE_TELEMETRY="1")
    from ultralytics import YOLO, settings

    if len(sys.argv) == 2:
        settings.update(sync=False)  # its analytics
        YOLO("yolo11n-cls.yaml").save(f"{sys.argv[1]}/peer.pt")
        YOLO(f"{sys.argv[1]}/peer.pt").export(format="onnx", imgsz=224, simplify=False)
    else:
        model, video, stride = sys.argv[1:]
        results = YOLO(model, task="classify").predict(
            video, stream=True, vid_stride=int(stride), imgsz=224, verbose=False
        )
        print(len([result.probs.top1 for result in results]))
