"""The processors that Headrace is compared with. Each program takes the same arguments, from `launch.arguments`."""
