openapi: 3.0.3
info: { title: Team calendar, version: "1" }
paths:
  /events:
    get:
      operationId: listEvents
      summary: The meetings on the team calendar on one day, with their times and guests.
      parameters:
        - { name: day, in: query, required: true, description: The day to list., schema: { type: string, format: date } }
      responses:
        "200": { description: The events. }
    post:
      operationId: createEvent
      summary: Create event
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Event" }
      responses:
        "201": { description: The new event. }
  /events/{id}:
    delete:
      operationId: deleteEvent
      summary: Delete event
      parameters:
        - { name: id, in: path, required: true, schema: { type: integer } }
      responses:
        "204": { description: Deleted. }
components:
  schemas:
    Event:
      type: object
      required: [id, summary, start, minutes, organizer]
      properties:
        id: { type: integer, readOnly: true }
        summary: { type: string, description: What the meeting is about. }
        start: { type: string, format: date-time, description: "When it starts, with the time zone's offset." }
        minutes: { type: integer, minimum: 5, description: How long it lasts. }
        organizer: { type: string }
        guests: { type: array, items: { type: string }, description: The guests' email addresses. }
