"""What the nodes need from rclpy and DDS: the main loop, time, queues and lossless subscriptions.

It may import nothing else of `ros`.
"""
