from xml.etree import ElementTree

from trainer_report.picture.drawing import draw_graph

CONFIG = """
[steps]
type = input
input_shape = 1:5:4

[dense]
type = fully_connected
unit = 4
distribute = true

[sum]
type = addition
input_layers = dense, steps
activation = relu
"""


def test_it_shows_shapes_bodies_and_generated_nodes(blueprint):
    graph = blueprint(CONFIG).graph

    root = ElementTree.fromstring(draw_graph(graph))

    cards = [group for group in root.findall(".//{*}g") if group.find("{*}title") is not None]
    texts = [[text.text for text in card.findall("{*}text")] for card in cards]
    styles = [card.find("{*}rect").get("class") for card in cards]
    assert len(cards) == len(list(graph.walk())) > len(graph)
    assert ["dense", "1:1:4", "fully_connected", "20 weights"] in texts
    assert (texts[0], styles[0]) == (["steps", "1:5:4", "input"], "input")
    assert (texts[-2], styles[-2]) == (["sum", "1:5:4", "addition"], "layer")
    assert (texts[-1], styles[-1]) == (["sum/activation", "1:5:4", "activation"], "generated")
    assert len(root.findall(".//{*}path[@class='edge']")) == 4
