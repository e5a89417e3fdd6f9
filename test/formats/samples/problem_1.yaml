# In ep_planner's own format, since no ROS message can hold all of it
ep_planner: 1
written_with: ep_planner 0.1.0, numba 0.68.1, numpy 2.4.6, Python 3.11.7, on x86_64 znver3
request:
  start: {x: 0.0}
  goals:
  - type: AllOf
    parts:
    - type: PoseGoal
      link: tool
      pose:
        position: [1.0, 0.0, 0.5]
      orientation_tolerance: .inf
    - type: JointGoal
      positions: {x: 1.0}
      tolerances:
        x: [0.5, 0.5]
  group: all
  time_limit: 60
  tool_link: tool
  payload:
    mass: 0.5
    centre: [0.0, 0.0, 0.0]
    rotational:
    - [0.0, 0.0, 0.0]
    - [0.0, 0.0, 0.0]
    - [0.0, 0.0, 0.0]
options: {padding: 0.001}
scene:
  obstacles:
    cloud:
      solids:
      - shape:
          type: PointCloud
          points:
            dtype: float64
            shape: [30, 3]
            base64: 0M5HprwMnD9HDzI255Knv9LWiUSNgLe/nfLIDvjAuL+qX29+GAqwPwZAIeURIrU/wFeaJ8nWlT+kmpZZHYCnP/CTnHJp3oE/Jt5PzpRGtj8+Mw6p9CuwP7Cm3be0dbm//vrgv5FMsj+w0RYcY+G3v4i5tJxHhKc/YEFuJD+bsL8YX9E+QpiyP5ANCSiG+4A/YMT3v26CpL9QKG4a1aqPvxTBUY1oJri/2Ln/H5g8s7+QP2cQ0XihP+gL0i74JJ4/6LE0wIChlz9UUjBwpdKXv/4ysbIHdbk/9AP2qmeeuD/43CYu3/+iP5iUwjhm0J4/2KXvmQRMoz+sawlpt7+Wv8LKbPPcrrK/aBQIFy+upj8gnrTSL8V0P0ooczdlbqO/oGyxwxQ1Z7++zSROGPGzP1TvNl0YObY/TC6Tj6Afnb+YWuBFckyNP6rt5UeWPaK/DFuTlAlQkz9gvzJaD5mgv8BqlyZJMpa/Dmeqa2f7sz+ELBhlZvCrv8zcK96NOpk/soP94mRMtb88TxOLCAixP1xyjyAcZq0/pDF5D0awqr9sIsJzp0azP2i9yOLvmba/pKkhyhfIoL+tOnxi2+exv2jt0nlLV4S/UD/1g/ZXrj96X1GJDZWrvw8hPxS/77a/QNgkhTuMk7+U8Zm1TN+uv+q8AukU9LS/LKB/CLtzkD+Av3BiD52kv1hfXBa+nKE/l59xuAXFrr9u0iZu3aK2P/TYwqwcoJu/tAJ5LtoytL9o3M5G/HCaP7wdJ9fM3rU/aLzxkOhriL8u4bGUaEa3PwAACsZ12fW+UDCF0Vigjr/UzPSjpZ6YPwKAqzNUWbk/xBxSAGX8tj+AT/kfkl2AvzzmuwA1ZKo/AN/32//jQL/gDyWeNAN4P/zGSl+zQ60/oOK8zH16kb+cqemc2AKoP0i6TN77nqU/zO7IvBcftj8s8lytJ7ezv/DAQG9+c6c/
      pose:
        position: [0.5, 0.0, 0.25]
      padding: 0.01
    bird:
      solids:
      - shape: {type: Sphere, radius: 0.1}
      pose:
        position: [0.0, 2.0, 0.0]
      motion:
        linear: [0.0, 0.1, 0.0]
    sign:
      solids:
      - shape:
          type: Mesh
          vertices:
          - [1.0, 0.0, 0.0]
          - [0.0, 1.0, 0.0]
          - [0.0, 0.0, 1.0]
          triangles:
          - [0, 1, 2]
      - shape:
          type: Voxels
          centres:
          - [0.0, 0.0, 0.0]
          sizes: [0.1]
      frame: shelf
  attached:
    part:
      link: tool
      solids:
      - shape: {type: Capsule, radius: 0.01, height: 0.02}
      pose:
        position: [0.0, 0.0, 0.07]
      touch_links: [flap]
      inertia:
        mass: 0.1
        centre: [0.0, 0.0, 0.0]
        rotational:
        - [0.0, 0.0, 0.0]
        - [0.0, 0.0, 0.0]
        - [0.0, 0.0, 0.0]
  joint_positions: {z: 0.0}
  frames:
    shelf:
      position: [0.0, 3.0, 0.0]
  anchored_frames:
    part/tip:
    - part
    - position: [0.0, 0.0, 0.01]
  link_padding: {tool: 0.002}
  forbidden:
    corner:
    - {x: -2.0}
    - 0.1
  allowed_pairs:
  - - [cloud, part]
    - true
  allowed_defaults: {bird: false}
robot:
  name: tiny
  links:
  - {name: base}
  - name: slide
    inertial:
      mass: 1.0
      centre: [0.0, 0.0, 0.0]
      rotational:
      - [0.001, 0.0, 0.0]
      - [0.0, 0.001, 0.0]
      - [0.0, 0.0, 0.001]
  - name: tool
    solids:
    - shape: {type: Box, x: 0.1, y: 0.1, z: 0.1}
    inertial:
      mass: 1.0
      centre: [0.0, 0.0, 0.0]
      rotational:
      - [0.001, 0.0, 0.0]
      - [0.0, 0.001, 0.0]
      - [0.0, 0.0, 0.001]
  - {name: flap}
  joints:
  - name: x
    type: prismatic
    parent: base
    child: slide
    limits: {lower: -3.0, upper: 3.0, velocity: 1.0, acceleration: 5.0, jerk: 50.0, effort: 1000.0}
  - name: z
    type: prismatic
    parent: slide
    child: tool
    axis: [0.0, 0.0, 1.0]
    limits: {lower: -3.0, upper: 3.0, velocity: 1.0, acceleration: 5.0, jerk: 50.0, effort: 1000.0}
  - name: hinge
    type: revolute
    parent: tool
    child: flap
    limits: {lower: -3.0, upper: 3.0, velocity: 1.0, acceleration: 5.0, jerk: 50.0, effort: 1000.0}
    mimic: {leader: z, multiplier: 0.5}
  semantics:
    groups:
      all: [x, z]
    exempt_pairs:
    - [slide, tool]
    states:
    - - [all, low]
      - {z: -1.0}
end: true
