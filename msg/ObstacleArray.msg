# Changes to obstacles, applied in order and at once. Obstacles that it does not name stay.
# An empty array changes nothing, and shows that the source is alive.

Obstacle[] obstacles
